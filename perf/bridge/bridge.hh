#pragma once

#include "perf/rig/rig.hh"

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

/// One end's gateway, until it is killed. The source's tells the board how the link stands.
void run_sink_gateway(const Rig& rig, const BridgeOptions& options);
void run_source_gateway(const Rig& rig, const BridgeOptions& options);

/// Runs two gateway processes joined by mutual TLS, with pktgen at one and its sink at the other.
BridgeResult run_bridge(const BridgeOptions& options);

/// The same two cores moving encrypted bytes in a plain loop, with no framing or routing.
/// With socket clients, two more processes write and read those bytes over local sockets.
Rate run_ceiling(const std::string& transport, std::uint16_t mtu, Duration duration,
                 bool has_socket_clients);

/// A plain loop that decrypts from one bare transport and encrypts into another, on a core of its
/// own. Prints its bytes and times as JSON. At most one side can be "dpdk".
void run_bare_relay(const std::string& in, const std::string& out, Duration duration);

} // namespace trunkline::perf
