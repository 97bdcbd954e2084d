#pragma once

#include "perf/rig.hh"

namespace trunkline::perf {

struct BridgeOptions {
    std::string transport; // "dpdk" or "uring".
    Plan plan;
    Duration duration;
    std::string clients; // "shm" or "socket"; or empty, for pktgen and its sink on the workers.
    std::vector<std::string> defines; // `key=value`, for both gateways.
    std::function<void(Rate)> on_second;

    /// The sink on a worker has a subscription for each. One must match, or be empty.
    std::vector<std::string> selectors{""};
    std::string late_selector; // If set, it is added after the rate has been measured.
};

struct BridgeResult {
    Rate rate;
    Tally tally;
    std::uint64_t frames_sent;

    /// The longest pause between frames in the two seconds before `late_selector`, and after.
    double pause_before_ms = 0;
    double pause_after_ms = 0;

    std::uint64_t lost() const { return frames_sent - std::min(frames_sent, tally.frames); }
    bool is_clean() const {
        return lost() + tally.duplicated + tally.reordered + tally.corrupt + tally.gaps == 0;
    }
};

/// One end's gateway, until it is killed. The source's tells the board how the link stands.
void run_sink_gateway(const Rig& rig, const BridgeOptions& options);
void run_source_gateway(const Rig& rig, const BridgeOptions& options);

/// Runs two gateway processes joined by mutual TLS, with pktgen at one and its sink at the other.
BridgeResult run_bridge(const BridgeOptions& options);

/// The same two cores moving bytes through TLS in a plain loop, with no framing or routing.
Rate run_ceiling(const std::string& transport, Duration duration);

} // namespace trunkline::perf
