#pragma once

#include "gateway/config/given_values.hh"

namespace trunkline::gateway::tunnel {

/// A local port that leads to a target behind another gateway.
struct TunnelSpec {
    std::string id;
    HostPort listen; ///< An empty host is `tunnel_bind_address`.
    std::string via;
    HostPort target;

    bool operator==(const TunnelSpec&) const = default;
};

/// One item of `tunnel_allow`. It has a name or a network.
struct TunnelRule {
    std::string name;
    std::optional<IpNetwork> network;
    std::uint16_t port = 0; ///< 0: any.

    bool operator==(const TunnelRule&) const = default;
};

inline constexpr std::size_t tunnels_max = 256;

/// `tunnels`, and the keys that start with `tunnel_`.
struct Settings {
    std::vector<TunnelSpec> tunnels;
    std::vector<TunnelRule> allow;
    std::string bind_address;
    unsigned connections_max{};
    std::size_t window_bytes{};
    std::chrono::milliseconds outage{};
    std::chrono::milliseconds stall{};

    bool operator==(const Settings&) const = default;
};

std::vector<Key> keys();
void check_keys(Config& config, const GivenValues& given);

namespace syntax {

using namespace gateway::syntax;

/// The host is empty if only a port is given.
Syntax<HostPort> tunnel_listen();
Syntax<HostPort> tunnel_target();
Syntax<std::vector<TunnelSpec>> tunnels();
Syntax<std::vector<TunnelRule>> tunnel_rules();

} // namespace syntax

} // namespace trunkline::gateway::tunnel
