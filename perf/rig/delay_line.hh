#pragma once

#include <array>
#include <string>

namespace trunkline::perf {

struct DelayLineOptions {
    std::array<std::string, 2> interfaces;
    double delay_ms = 25;
    double loss = 0.001;
    unsigned seed = 1; // With the same seed, the same nth packets are lost.
};

/// A long, lossy cable between two interfaces, until it is killed. Their peers must have
/// segmentation and checksum offloads off. Throws if it loses a packet that it did not mean to.
[[noreturn]] void run_delay_line(const DelayLineOptions& options);

} // namespace trunkline::perf
