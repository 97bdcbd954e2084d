#pragma once

#include "base/address.hh"

#include <algorithm>
#include <chrono>
#include <vector>

namespace trunkline::ctrl {

inline constexpr std::size_t advertised_addresses_max = 8;

/// The keys of docs/configuration.md that the control core reads.
struct Config {
    bool is_global{};
    std::vector<HostPort> regional_peers;
    std::optional<HostPort> global_controller_host;
    std::string discovery_secret_global;
    std::string discovery_secret_accepted;

    std::uint64_t tls_rekey_records{};

    std::string broker_bind_address;
    std::uint16_t broker_port{}; ///< 0 turns a listener off.

    unsigned workers{};

    std::uint16_t dataplane_shards{};
    bool dataplane_parallel_connections{};
    unsigned broker_bridge_prefetch_data{};
    std::chrono::milliseconds unreachable_after{};
    std::chrono::milliseconds dataplane_session_wait{};
    std::chrono::milliseconds link_timeout{};
    std::chrono::milliseconds handshake_timeout{};
    std::chrono::milliseconds redial_max{};

    bool net_source_routing{};
    bool net_cost_routing{};
    bool broker_bridge_decrease_consumer_priority{};
    std::chrono::milliseconds net_route_advertise_interval{};
    std::chrono::milliseconds net_route_stale{};
    double net_route_hysteresis_ms{};
    std::vector<std::string> net_backup_links; ///< All four hold node ids.
    std::vector<std::string> net_no_transit_links;
    std::vector<std::string> net_shed_links;
    std::vector<std::string> net_metered_links;
    bool net_hedging{};
    std::vector<std::string> net_twin_topics;

    bool net_infer_connections{};
    std::vector<HostPort> net_advertise_addresses; ///< Port 0: `broker_port`.
    std::vector<IpNetwork> net_infer_networks;
    unsigned net_infer_links_max{};

    bool net_autotune{};
    std::chrono::milliseconds net_autotune_interval{};
    std::chrono::milliseconds net_autotune_cooldown{};
    unsigned net_connections_min{};
    unsigned net_connections_max{};

    std::chrono::milliseconds subscribe_timeout{};

    bool broker_control_bridge_split{};
    unsigned broker_bridge_prefetch{};
    unsigned queue_prefetch_limit{};
    std::chrono::milliseconds controlplane_ttl{};
    unsigned controlplane_dscp{};

    std::chrono::milliseconds watchdog_interval{};
    std::chrono::milliseconds watchdog_period{};
    unsigned watchdog_scan_multiplier{};
    unsigned watchdog_stale_multiplier{};
    unsigned state_update_full_resend_ticks{};

    std::vector<std::string> broker_superuser_tenants;

    bool is_superuser(std::string_view tenant) const {
        return std::ranges::count(broker_superuser_tenants, tenant) > 0;
    }

    bool meters(std::string_view node) const {
        return std::ranges::count(net_metered_links, node) > 0;
    }

    bool operator==(const Config&) const = default;
};

} // namespace trunkline::ctrl
