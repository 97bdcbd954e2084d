#pragma once

#include "perf/bridge/client_pktgen.hh"

namespace trunkline::perf {

struct WaveOptions {
    std::vector<std::string> sink_paths;
    unsigned subscribers = 1; // At each sink, each on a connection of its own.
    unsigned frames = 64;     // A wave must fit `subscriber_buffer_bytes`.
};

/// Publishes a wave of frames, checks it at every subscriber, and starts again. The gateways get
/// the same bursts however many there are to serve. Throws std::runtime_error on any fault.
///
/// It logs "warm", and then "N frames" after the timed part. Each time it waits for a line of
/// input, so that the gateways can be measured at rest.
void run_waves(const Attachment& source, const Plan& plan, const WaveOptions& options,
               Duration duration);

} // namespace trunkline::perf
