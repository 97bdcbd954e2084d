#include "gateway/config/config.hh"

#include "gateway/config/cores.hh"
#include "gateway/config/given_values.hh"
#include "services/feed/settings.hh"
#include "wire/topic.hh"

#include <algorithm>
#include <array>

namespace trunkline::ctrl {
namespace {

void check_tls(const Config& config, const Settings& settings) {
    constexpr std::array files{"tls_ca", "tls_cert", "tls_key"};
    const auto is_set = [&](const char* key) { return settings.has(key); };
    const auto* const missing = std::ranges::find_if_not(files, is_set);
    if (missing == files.end()) {
        return;
    }
    if (const auto* const given = std::ranges::find_if(files, is_set); given != files.end()) {
        throw settings.error(*given, "is set but " + std::string(*missing) +
                                         " is not; set tls_ca, tls_cert and tls_key, or none");
    }
    const std::string problem = "needs tls_ca, tls_cert and tls_key; `trunkline cert` makes them";
    for (const char* key : {"regional_peers", "global_controller_host", "tls_crl"}) {
        if (settings.has(key)) {
            throw settings.error(key, problem);
        }
    }
    if (config.client_port != 0) {
        throw settings.error("client_port", problem);
    }
}

// A stranger must never reach a listener without TLS and something to show.
void check_edge_listeners(const Config& config, const Settings& settings) {
    constexpr std::size_t exposed_key_bytes_min = 16;
    const std::string& key = config.cresco_service_key;
    for (const auto& [name, port, address] :
         {std::tuple{"stomp_port", config.stomp_port, config.stomp_bind_address},
          {"openwire_port", config.openwire_port, config.openwire_bind_address},
          {"wsapi_port", config.wsapi_port, config.wsapi_bind_address}}) {
        if (port == 0 || IpAddress::parse(address)->is_loopback()) {
            continue;
        }
        if (config.tls_ca.empty() && std::string_view(name) != "wsapi_port") {
            throw settings.error(name, "would listen on " + address +
                                           " without TLS; set tls_ca, tls_cert and tls_key, or "
                                           "bind it to loopback");
        }
        if (!key.empty() && key.size() < exposed_key_bytes_min) {
            throw settings.error("cresco_service_key", "needs at least 16 bytes, since " +
                                                           std::string(name) +
                                                           " listens beyond loopback");
        }
    }
    if (config.wsapi_port != 0 && key.empty() && config.tls_ca.empty()) {
        throw settings.error("wsapi_port",
                             "needs cresco_service_key, or tls_ca for clients' certificates");
    }
    if (config.wsapi_cert.empty() != config.wsapi_key.empty()) {
        throw settings.error(config.wsapi_cert.empty() ? "wsapi_key" : "wsapi_cert",
                             "is set alone; set wsapi_cert and wsapi_key, or neither");
    }
}

void check_activemq(const Config& config, const Settings& settings) {
    const bool is_tls = config.activemq_url && config.activemq_url->is_tls;
    if (is_tls && config.activemq_ca.empty()) {
        throw settings.error("activemq_url", "needs activemq_ca: the broker's CA or certificate");
    }
    if (config.activemq_url && !is_tls && !config.activemq_ca.empty()) {
        throw settings.error("activemq_ca", "needs an activemq_url that starts with ssl://");
    }
    const std::vector<std::string>& topics = config.activemq_topics;
    for (const std::string& topic : topics) {
        if (std::ranges::count(topics, topic) > 1) {
            throw settings.error("activemq_topics", "lists " + topic + " twice");
        }
        if (wire::shard_in_topic(topic).value_or(0) >= config.dataplane_shards) {
            throw settings.error("activemq_topics", "lists " + topic +
                                                        ", but dataplane_shards is " +
                                                        std::to_string(config.dataplane_shards));
        }
    }
}

/// `prefix` is what the port's keys start with.
void check_dpdk(const Settings& settings, const std::string& prefix, std::uint32_t ip,
                unsigned prefix_length, std::uint32_t router) {
    const std::string address = prefix + "address";
    if (!settings.has(address)) {
        if (settings.has(prefix + "device")) {
            throw settings.error(prefix + "device", "needs " + address + ", such as 192.0.2.10/24");
        }
        return;
    }
    const std::uint32_t netmask = ~std::uint32_t{0} << (32 - prefix_length);
    const std::uint32_t difference = router ^ ip;
    if (router != 0 && (difference == 0 || (difference & netmask) != 0)) {
        throw settings.error(prefix + "router",
                             "must be another address in " + address + "'s network");
    }
}

void check_feeds(const Config& config, const Settings& settings) {
    check_dpdk(settings, "feed_dpdk_", config.feed_dpdk_ip, config.feed_dpdk_prefix_length,
               config.feed_dpdk_router);
    try {
        feeds_of(config);
    } catch (const FeedError& error) {
        throw settings.error(error.key, error.what());
    }
}

void check_mesh(const Config& config, const Settings& settings) {
    // The defaults fit together, so at least one key of a pair that does not was given.
    if (config.net_route_stale <= config.net_route_advertise_interval) {
        const auto in_seconds = [](std::chrono::milliseconds time) {
            return std::to_string(time / std::chrono::seconds(1));
        };
        if (settings.has("net_route_stale_sec")) {
            throw settings.error("net_route_stale_sec",
                                 "must be more than net_route_advertise_interval_sec, which is " +
                                     in_seconds(config.net_route_advertise_interval));
        }
        throw settings.error("net_route_advertise_interval_sec",
                             "must be less than net_route_stale_sec, which is " +
                                 in_seconds(config.net_route_stale));
    }
    if (config.net_connections_min > config.net_connections_max) {
        throw settings.error("net_connections_min",
                             "cannot be more than net_connections_max, which is " +
                                 std::to_string(config.net_connections_max));
    }
}

void check_tunnels(const Config& config, const Settings& settings) {
    for (const TunnelSpec& tunnel : config.tunnels) {
        if (std::ranges::count(config.tunnels, tunnel.id, &TunnelSpec::id) > 1) {
            throw settings.error("tunnels", "has the id " + tunnel.id + " twice");
        }
    }
}

void resolve_cores(Config& config, const Settings& settings, std::span<const unsigned> allowed) {
    const auto check = [&](const char* key, unsigned core) {
        if (!std::ranges::binary_search(allowed, core)) {
            throw settings.error(
                key, "names core " + std::to_string(core) +
                         ", which this process may not use; allowed: " + format_cores(allowed));
        }
    };

    CoreRequest request{.worker_cores = config.worker_cores, .shards = config.dataplane_shards};
    if (settings.has("workers")) {
        request.workers = config.workers;
    }
    if (settings.has("control_core")) {
        check("control_core", config.control_core);
        request.control_core = config.control_core;
    }
    const std::size_t listed = config.worker_cores.size();
    if (listed > workers_max || (listed > 0 && request.workers.value_or(listed) != listed)) {
        const std::string workers = request.workers ? std::to_string(config.workers)
                                                    : "at most " + std::to_string(workers_max);
        throw settings.error("worker_cores", "needs one core per worker: it lists " +
                                                 std::to_string(listed) + ", and workers is " +
                                                 workers);
    }
    for (const unsigned core : config.worker_cores) {
        check("worker_cores", core);
    }

    CorePlan plan = plan_cores(request, allowed);
    config.workers = plan.worker_cores.size();
    config.worker_cores = std::move(plan.worker_cores);
    config.control_core = plan.control_core;
}

void resolve_multipliers(Config& config, const Settings& settings) {
    for (const auto& [key, multiplier] :
         {std::pair{"watchdog_scan_multiplier", &config.watchdog_scan_multiplier},
          {"watchdog_stale_multiplier", &config.watchdog_stale_multiplier}}) {
        if (config.period_multiplier > 0 && !settings.has(key)) {
            *multiplier = config.period_multiplier;
        }
    }
}

void resolve_bind_addresses(Config& config) {
    for (std::string* address :
         {&config.broker_bind_address, &config.admin_bind_address, &config.client_bind_address,
          &config.stomp_bind_address, &config.openwire_bind_address, &config.wsapi_bind_address}) {
        if (address->empty()) {
            *address = config.bind_address;
        }
    }
}

} // namespace

Config resolve(const Settings& settings, std::span<const unsigned> cores) {
    Config config = settings.to_config();
    resolve_bind_addresses(config);
    try {
        check_tls(config, settings);
        check_edge_listeners(config, settings);
        check_activemq(config, settings);
        check_dpdk(settings, "dpdk_", config.dpdk_ip, config.dpdk_prefix_length,
                   config.dpdk_router);
        check_feeds(config, settings);
        check_mesh(config, settings);
        check_tunnels(config, settings);
        resolve_cores(config, settings, cores);
    } catch (const ConfigError& error) {
        // A key that is missing is often one that was misspelt.
        std::string message = error.what();
        for (const std::string& warning : settings.warnings()) {
            message.append("\nnote: ").append(warning);
        }
        throw ConfigError(message);
    }
    resolve_multipliers(config, settings);
    return config;
}

LoadedConfig load_config(const std::optional<std::string>& file,
                         const std::vector<std::string>& defines, char** environment) {
    const Settings settings(file, defines, environment);
    return {resolve(settings, allowed_cores()), settings.warnings()};
}

} // namespace trunkline::ctrl
