#pragma once

#include "base/address.hh"
#include "services/query/settings.hh"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace trunkline::ctrl {

/// A user of this host, and the tenant of its connections to the local socket.
struct TenantUser {
    std::uint32_t uid;
    std::string tenant;

    bool operator==(const TenantUser&) const = default;
};

struct BrokerUrl {
    HostPort address;
    bool is_tls = false;

    bool operator==(const BrokerUrl&) const = default;
};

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
inline constexpr std::size_t advertised_addresses_max = 8;

enum class PollMode : std::uint8_t { adaptive, busy };

/// A gateway's settings, one member per key of docs/configuration.md. The defaults are in the table
/// of keys, not here: `load_config({}, {}, nullptr)` returns them.
struct Config {
    std::string regionname; ///< Empty: from the certificate.
    std::string agentname;  ///< Empty: from the certificate.
    bool is_global{};
    std::vector<HostPort> regional_peers;
    std::optional<HostPort> global_controller_host;
    std::string discovery_secret_global;
    std::string discovery_secret_accepted;

    std::string tls_ca; ///< The three paths are all set or all empty.
    std::string tls_cert;
    std::string tls_key;
    std::string tls_crl;
    std::uint64_t tls_rekey_records{};

    std::string bind_address; ///< All four hold an IP address, without brackets.
    std::string broker_bind_address;
    std::string admin_bind_address;
    std::string client_bind_address;
    std::uint16_t broker_port{}; ///< 0 turns a listener off.
    std::uint16_t admin_port{};
    std::uint16_t client_port{};
    std::vector<std::string> admin_host_names;
    std::string state_dir; ///< Empty: the usual runtime folder.

    std::string stomp_bind_address;
    std::string openwire_bind_address;
    std::string wsapi_bind_address;
    std::uint16_t stomp_port{};
    std::uint16_t openwire_port{};
    std::uint16_t wsapi_port{};
    std::string cresco_service_key;
    std::string wsapi_cert; ///< Both are set or both are empty.
    std::string wsapi_key;

    std::optional<BrokerUrl> activemq_url;
    std::vector<std::string> activemq_topics;
    std::string activemq_user;
    std::string activemq_password;
    std::string activemq_ca;
    bool activemq_verify_host{};

    unsigned workers{};
    std::vector<unsigned> worker_cores; ///< One per worker.
    unsigned control_core{};
    PollMode poll_mode{};
    std::size_t worker_memory_bytes{};

    std::uint16_t dataplane_shards{};
    bool dataplane_parallel_connections{};
    unsigned broker_bridge_prefetch_data{};
    std::size_t flow_window_bytes{};
    std::chrono::milliseconds unreachable_after{};
    std::chrono::milliseconds dataplane_session_wait{};
    std::chrono::milliseconds link_timeout{};
    std::chrono::milliseconds drain_timeout{};
    std::chrono::milliseconds handshake_timeout{};
    std::chrono::milliseconds redial_max{};

    bool net_source_routing{};
    bool net_cost_routing{};
    bool broker_bridge_decrease_consumer_priority{};
    std::chrono::milliseconds net_route_advertise_interval{};
    std::chrono::milliseconds net_route_stale{};
    double net_route_hysteresis_ms{};
    std::vector<std::string> net_backup_links; ///< All three hold node ids.
    std::vector<std::string> net_no_transit_links;
    std::vector<std::string> net_shed_links;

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
    std::size_t subscriber_buffer_bytes{};
    std::chrono::milliseconds subscriber_stall{};
    std::size_t subscriber_stall_min_bytes{};
    unsigned topic_prefetch_limit{};
    unsigned clients_max{};
    std::size_t client_ring_bytes{};
    unsigned subscriptions_max{};

    bool controlplane_dedicated_connection{};
    bool agentconsumer_dedicated_connection{};
    bool broker_control_bridge_split{};
    unsigned broker_bridge_prefetch{};
    unsigned queue_prefetch_limit{};
    std::chrono::milliseconds controlplane_ttl{};
    unsigned controlplane_dscp{};

    std::chrono::milliseconds watchdog_interval{};
    std::chrono::milliseconds watchdog_period{};
    unsigned watchdog_scan_multiplier{};
    unsigned watchdog_stale_multiplier{};
    unsigned period_multiplier{}; ///< 0 if it is not set. It has been applied to the two above.
    unsigned state_update_full_resend_ticks{};

    bool tenant_namespacing{};
    std::string tenant_id; ///< Empty: from the certificate.
    std::vector<std::string> broker_superuser_tenants;
    std::vector<TenantUser> tenant_users;
    std::size_t tenant_memory_bytes{}; ///< All three are 0 if they are not set.
    unsigned tenant_clients_max{};
    unsigned tenant_subscriptions_max{};

    std::vector<TunnelSpec> tunnels;
    std::vector<TunnelRule> tunnel_allow;
    std::string tunnel_bind_address;
    unsigned tunnel_connections_max{};
    std::size_t tunnel_window_bytes{};
    std::chrono::milliseconds tunnel_outage{};

    unsigned queries_max{};
    unsigned query_groups_max{};
    std::size_t query_memory_bytes{};
    std::vector<QueryDefinition> queries; ///< From the file's `[query ID]` sections.

    std::string log_level;

    std::string dpdk_device; ///< Empty: DPDK is off.
    std::uint32_t dpdk_ip{}; ///< From `dpdk_address`, in host order.
    std::uint8_t dpdk_prefix_length{};
    std::uint32_t dpdk_router{}; ///< In host order; 0 for none.
    std::uint16_t dpdk_udp_port{};
    std::uint16_t dpdk_vlan{};
    std::uint16_t dpdk_mtu{};
    std::uint16_t dpdk_queues{};         ///< 0: automatic.
    std::optional<bool> dpdk_huge_pages; ///< Empty: automatic.
    std::size_t dpdk_window_bytes{};
    std::vector<std::string> dpdk_eal_args;

    std::string feeds_in; ///< Both as they were written: see feeds_of().
    std::string feeds_out;
    std::string feed_dpdk_device; ///< These are a second port's, and are like the first's.
    std::uint32_t feed_dpdk_ip{};
    std::uint8_t feed_dpdk_prefix_length{};
    std::uint32_t feed_dpdk_router{};
    std::uint16_t feed_dpdk_vlan{};
    std::uint16_t feed_dpdk_mtu{};
    std::uint16_t feed_dpdk_queues{};

    bool is_superuser(std::string_view tenant) const {
        return std::ranges::count(broker_superuser_tenants, tenant) > 0;
    }

    /// The tenant of something that may name one, such as a query or a feed.
    std::string tenant_of(std::string_view named, std::string_view own_tenant) const {
        return std::string(tenant_namespacing && !named.empty() ? named : own_tenant);
    }

    bool operator==(const Config&) const = default;
};

/// A reason not to start. The message says where the setting came from and what is allowed.
class ConfigError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct LoadedConfig {
    Config config;
    std::vector<std::string> warnings;
};

/// `defines` (each `key=value`, from -D) beat the CRESCO_ variables of `environment` (as `environ`,
/// or null), which beat the file. Cores are chosen from the calling thread's affinity mask, so call
/// this before pinning. Throws ConfigError.
LoadedConfig load_config(const std::optional<std::string>& file,
                         const std::vector<std::string>& defines, char** environment);

} // namespace trunkline::ctrl
