#pragma once

// One publisher and one subscriber on loopback, which treat every kind of broker alike.

#include "perf/bridge/bridge.hh"

namespace trunkline::perf {

struct BrokerLoadOptions {
    std::string protocol = "stomp"; // Or "stomp-queue", "nats" or "tunnel".
    std::uint16_t publish_port = 0;
    std::uint16_t subscribe_port = 0;
    std::size_t body_bytes = kib;
    /// Bounds what is sent and not yet received, since NATS drops a subscriber that falls behind.
    std::size_t window_bytes = 16 * mib;
    double frames_per_s = 0;    // 0 is as fast as the window allows.
    std::vector<pid_t> servers; // Their CPU time is counted with the load's own.
    double warm_up_s = 0.5;
    double seconds = 3;
};

/// Throws if a server refuses, hangs up or falls silent.
BridgeResult run_broker_load(const BrokerLoadOptions& options);

} // namespace trunkline::perf
