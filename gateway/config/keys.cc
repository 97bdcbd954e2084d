#include "gateway/config/keys.hh"

#include "base/text/words.hh"
#include "gateway/config/cores.hh"
#include "gateway/module.hh"
#include "wire/topic.hh"

#include <algorithm>
#include <type_traits>

namespace trunkline::gateway {
namespace {

using namespace syntax;

constexpr std::uint16_t default_peer_port = 32010;

// NOLINTNEXTLINE(readability-function-size): a table, with no logic.
std::vector<Key> own_keys() {
    using C = Config;
    return {
        key("regionname", &C::regionname, "", name("-.")),
        key("agentname", &C::agentname, "", name("-._")),
        key("is_global", &C::is_global, "false", boolean()),
        live("regional_peers", &C::regional_peers, "", host_ports(default_peer_port)),
        live("global_controller_host", &C::global_controller_host, "",
             host_port(default_peer_port)),
        live("discovery_secret_global", &C::discovery_secret_global, "", text_line()),
        live("discovery_secret_accepted", &C::discovery_secret_accepted, "", text_line()),

        live("tls_ca", &C::tls_ca, "", line("a path")),
        live("tls_cert", &C::tls_cert, "", line("a path")),
        live("tls_key", &C::tls_key, "", line("a path")),
        live("tls_crl", &C::tls_crl, "", line("a path")),
        key("tls_rekey_records", &C::tls_rekey_records, "8388608", number(16, 8388608)),

        key("bind_address", &C::bind_address, "127.0.0.1", ip_address()),
        key("broker_bind_address", &C::broker_bind_address, "", ip_address()),
        key("admin_bind_address", &C::admin_bind_address, "", ip_address()),
        key("client_bind_address", &C::client_bind_address, "", ip_address()),
        key("broker_port", &C::broker_port, "32010", number(0, 65535)),
        key("admin_port", &C::admin_port, "9464", number(0, 65535)),
        key("admin_host_names", &C::admin_host_names, "", host_names()),
        live("admin_password", &C::admin_password, "", password()),
        key("client_port", &C::client_port, "0", number(0, 65535)),
        key("state_dir", &C::state_dir, "", line("a path")),
        live("log_level", &C::log_level, "info", log_level()),

        live("cresco_service_key", &C::cresco_service_key, "", text_line()),
        live("service_key_overlap_sec", &C::service_key_overlap, "0", seconds(0, 30)),

        key("workers", &C::workers, "", number(1, workers_max)),
        key("worker_cores", &C::worker_cores, "", cores(core_max)),
        key("control_core", &C::control_core, "", number(0, core_max)),
        key("poll_mode", &C::poll_mode, "adaptive", poll_mode()),
        key("worker_memory_bytes", &C::worker_memory_bytes, "768 MiB", bytes(640 * mib, 64 * gib)),

        key("dataplane_shards", &C::dataplane_shards, "4", number(1, wire::shards_max)),
        key("dataplane_parallel_connections", &C::dataplane_parallel_connections, "true",
            boolean()),
        live("broker_bridge_prefetch_data", &C::broker_bridge_prefetch_data, "4", number(1, 1024)),
        live("flow_window_bytes", &C::flow_window_bytes, "32 MiB", bytes(mib, gib)),
        live("unreachable_after_ms", &C::unreachable_after, "2000", milliseconds(1)),
        live("dataplane_session_wait_sec", &C::dataplane_session_wait, "30", seconds(0)),
        key("link_timeout_ms", &C::link_timeout, "3000", milliseconds(500)),
        key("drain_timeout_ms", &C::drain_timeout, "10000", milliseconds(100)),
        key("handshake_timeout_ms", &C::handshake_timeout, "5000", milliseconds(1)),
        key("redial_max_ms", &C::redial_max, "5000", milliseconds(1)),

        live("store_bytes", &C::store_bytes, "", bytes(mib, 1024 * 1024 * gib)),
        live("store_max_age_sec", &C::store_max_age, "604800", seconds(1, 3650)),

        live("net_source_routing", &C::net_source_routing, "true", boolean()),
        live("net_cost_routing", &C::net_cost_routing, "true", boolean()),
        live("broker_bridge_decrease_consumer_priority",
             &C::broker_bridge_decrease_consumer_priority, "true", boolean()),
        live("net_route_advertise_interval_sec", &C::net_route_advertise_interval, "5", seconds(1)),
        live("net_route_stale_sec", &C::net_route_stale, "20", seconds(2)),
        live("net_route_hysteresis_ms", &C::net_route_hysteresis_ms, "10.0", decimal(10000)),
        live("net_backup_links", &C::net_backup_links, "", node_ids()),
        live("net_no_transit_links", &C::net_no_transit_links, "", node_ids()),
        live("net_shed_links", &C::net_shed_links, "", node_ids()),
        live("net_metered_links", &C::net_metered_links, "", node_ids()),
        live("net_hedging", &C::net_hedging, "true", boolean()),
        live("net_twin_topics", &C::net_twin_topics, "", topic_wildcards()),

        live("net_infer_connections", &C::net_infer_connections, "true", boolean()),
        key("net_advertise_addresses", &C::net_advertise_addresses, "",
            ip_ports(ctrl::advertised_addresses_max)),
        live("net_infer_networks", &C::net_infer_networks, "", ip_networks()),
        live("net_infer_links_max", &C::net_infer_links_max, "4", number(0, 64)),

        live("net_autotune", &C::net_autotune, "true", boolean()),
        live("net_autotune_interval_sec", &C::net_autotune_interval, "5", seconds(1)),
        live("net_autotune_cooldown_ms", &C::net_autotune_cooldown, "15000", milliseconds(0)),
        live("net_connections_min", &C::net_connections_min, "1", number(1, 256)),
        key("net_connections_max", &C::net_connections_max, "16", number(1, 256)),

        live("subscribe_timeout_ms", &C::subscribe_timeout, "5000", milliseconds(1)),
        live("subscriber_buffer_bytes", &C::subscriber_buffer_bytes, "32 MiB",
             bytes(64 * kib, gib)),
        live("subscriber_stall_ms", &C::subscriber_stall, "10000", milliseconds(1)),
        live("subscriber_stall_min_bytes", &C::subscriber_stall_min_bytes, "1", bytes(1, gib)),
        live("topic_prefetch_limit", &C::topic_prefetch_limit, "", number(1, 1000000000)),
        live("clients_max", &C::clients_max, "1024", number(1, 65535)),
        live("client_timeout_ms", &C::client_timeout, "60000", milliseconds(1000)),
        live("client_ring_bytes", &C::client_ring_bytes, "1 MiB", bytes(0, 64 * mib)),
        live("subscriptions_max", &C::subscriptions_max, "16384", number(1, 1048576)),

        key("controlplane_dedicated_connection", &C::controlplane_dedicated_connection, "true",
            boolean()),
        key("agentconsumer_dedicated_connection", &C::agentconsumer_dedicated_connection, "true",
            boolean()),
        key("broker_control_bridge_split", &C::broker_control_bridge_split, "true", boolean()),
        key("broker_bridge_prefetch", &C::broker_bridge_prefetch, "100", number(1, 65535)),
        key("queue_prefetch_limit", &C::queue_prefetch_limit, "100", number(1, 65535)),
        live("controlplane_ttl", &C::controlplane_ttl, "300000", milliseconds(1)),
        key("controlplane_dscp", &C::controlplane_dscp, "40", number(0, 63)),

        key("watchdog_interval", &C::watchdog_interval, "15000", milliseconds(10)),
        key("watchdog_period", &C::watchdog_period, "5000", milliseconds(10)),
        key("watchdog_scan_multiplier", &C::watchdog_scan_multiplier, "3", number(1, 1000)),
        key("watchdog_stale_multiplier", &C::watchdog_stale_multiplier, "10", number(1, 1000)),
        key("period_multiplier", &C::period_multiplier, "", number(1, 1000)),
        key("state_update_full_resend_ticks", &C::state_update_full_resend_ticks, "4",
            number(1, 1000000)),

        key("tenant_namespacing", &C::tenant_namespacing, "true", boolean()),
        key("tenant_id", &C::tenant_id, "", name("-")),
        key("broker_superuser_tenants", &C::broker_superuser_tenants, "cresco-system", tenants()),
        key("tenant_users", &C::tenant_users, "", tenant_users()),
        key("tenant_memory_bytes", &C::tenant_memory_bytes, "", bytes(4 * mib, 64 * gib)),
        live("tenant_clients_max", &C::tenant_clients_max, "", number(1, 65535)),
        live("tenant_subscriptions_max", &C::tenant_subscriptions_max, "", number(1, 1048576)),

        key("dpdk_device", &C::dpdk_device, "", dpdk_device()),
        interface_key("dpdk_address", &C::dpdk_ip, &C::dpdk_prefix_length),
        key("dpdk_router", &C::dpdk_router, "", router_address()),
        key("dpdk_udp_port", &C::dpdk_udp_port, "32010", number(1, 65535)),
        key("dpdk_vlan", &C::dpdk_vlan, "0", number(0, 4094)),
        key("dpdk_mtu", &C::dpdk_mtu, "1500", number(1280, 9000)),
        key("dpdk_queues", &C::dpdk_queues, "0", number(0, workers_max)),
        key("dpdk_huge_pages", &C::dpdk_huge_pages, "auto", boolean_or_auto()),
        key("dpdk_window_bytes", &C::dpdk_window_bytes, "32 MiB", bytes(64 * kib, gib)),
        key("dpdk_eal_args", &C::dpdk_eal_args, "", arguments()),
    };
}

} // namespace

std::span<const Key> config_keys() {
    static const std::vector<Key> keys = [] {
        std::vector<Key> all = own_keys();
        for (const ModuleType* type : module_types()) {
            if (type->keys != nullptr) {
                std::ranges::move(type->keys(), std::back_inserter(all));
            }
        }
        return all;
    }();
    return keys;
}

const Key* find_key(std::string_view name) {
    const auto keys = config_keys();
    const auto found = std::ranges::find(keys, name, &Key::name);
    return found == keys.end() ? nullptr : &*found;
}

} // namespace trunkline::gateway
