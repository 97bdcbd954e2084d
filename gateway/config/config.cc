#include "gateway/config/config.hh"

#include "gateway/config/cores.hh"
#include "gateway/config/given_values.hh"
#include "gateway/module.hh"
#include "nic/dpdk/interface.hh"

#include <array>

namespace trunkline::gateway {
namespace {

void check_tls(const Config& config, const GivenValues& given) {
    constexpr std::array files{"tls_ca", "tls_cert", "tls_key"};
    const auto is_set = [&](const char* key) { return given.has(key); };
    const auto* const missing = std::ranges::find_if_not(files, is_set);
    if (missing == files.end()) {
        return;
    }
    if (const auto* const set = std::ranges::find_if(files, is_set); set != files.end()) {
        throw given.error(*set, "is set but " + std::string(*missing) +
                                    " is not; set tls_ca, tls_cert and tls_key, or none");
    }
    const std::string problem = "needs tls_ca, tls_cert and tls_key; `trunkline cert` makes them";
    for (const char* key : {"regional_peers", "global_controller_host", "tls_crl"}) {
        if (given.has(key)) {
            throw given.error(key, problem);
        }
    }
    if (config.client_port != 0) {
        throw given.error("client_port", problem);
    }
}

void check_mesh(const Config& config, const GivenValues& given) {
    // The defaults fit together, so at least one key of a pair that does not was given.
    if (config.net_route_stale <= config.net_route_advertise_interval) {
        const auto in_seconds = [](std::chrono::milliseconds time) {
            return std::to_string(time / std::chrono::seconds(1));
        };
        if (given.has("net_route_stale_sec")) {
            throw given.error("net_route_stale_sec",
                              "must be more than net_route_advertise_interval_sec, which is " +
                                  in_seconds(config.net_route_advertise_interval));
        }
        throw given.error("net_route_advertise_interval_sec",
                          "must be less than net_route_stale_sec, which is " +
                              in_seconds(config.net_route_stale));
    }
    if (config.net_connections_min > config.net_connections_max) {
        throw given.error("net_connections_min",
                          "cannot be more than net_connections_max, which is " +
                              std::to_string(config.net_connections_max));
    }
}

void resolve_cores(Config& config, const GivenValues& given, std::span<const unsigned> allowed) {
    const auto check = [&](const char* key, unsigned core) {
        if (!std::ranges::binary_search(allowed, core)) {
            throw given.error(
                key, "names core " + std::to_string(core) +
                         ", which this process may not use; allowed: " + format_cores(allowed));
        }
    };

    CoreRequest request{.worker_cores = config.worker_cores, .shards = config.dataplane_shards};
    if (given.has("workers")) {
        request.workers = config.workers;
    }
    if (given.has("control_core")) {
        check("control_core", config.control_core);
        request.control_core = config.control_core;
    }
    const std::size_t listed = config.worker_cores.size();
    if (listed > workers_max || (listed > 0 && request.workers.value_or(listed) != listed)) {
        const std::string workers = request.workers ? std::to_string(config.workers)
                                                    : "at most " + std::to_string(workers_max);
        throw given.error("worker_cores", "needs one core per worker: it lists " +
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

void resolve_multipliers(Config& config, const GivenValues& given) {
    for (const auto& [key, multiplier] :
         {std::pair{"watchdog_scan_multiplier", &config.watchdog_scan_multiplier},
          {"watchdog_stale_multiplier", &config.watchdog_stale_multiplier}}) {
        if (config.period_multiplier > 0 && !given.has(key)) {
            *multiplier = config.period_multiplier;
        }
    }
}

void resolve_bind_addresses(Config& config) {
    for (std::string* address :
         {&config.broker_bind_address, &config.admin_bind_address, &config.client_bind_address}) {
        if (address->empty()) {
            *address = config.bind_address;
        }
    }
}

} // namespace

void check_dpdk(const GivenValues& given, const std::string& prefix, const IpAddress& ip,
                std::uint8_t prefix_length, const IpAddress& router) {
    const std::string address = prefix + "address";
    if (!given.has(address)) {
        if (given.has(prefix + "device")) {
            throw given.error(prefix + "device", "needs " + address + ", such as 192.0.2.10/24");
        }
        return;
    }
    const nic::dpdk::Interface port{.ip = ip, .prefix_length = prefix_length};
    if (!router.is_unspecified() && !port.can_route_through(router)) {
        throw given.error(prefix + "router",
                          "must be another address in " + address + "'s network");
    }
}

Config resolve(const GivenValues& given, std::span<const unsigned> cores) {
    Config config = given.to_config();
    resolve_bind_addresses(config);
    try {
        check_tls(config, given);

        check_dpdk(given, "dpdk_", config.dpdk_ip, config.dpdk_prefix_length, config.dpdk_router);

        check_mesh(config, given);
        for_each_module(&ModuleType::resolve, config, given);
        resolve_cores(config, given, cores);
    } catch (const ConfigError& error) {
        // A key that is missing is often one that was misspelt.
        std::string message = error.what();
        for (const std::string& warning : given.warnings()) {
            message.append("\nnote: ").append(warning);
        }
        throw ConfigError(message);
    }
    resolve_multipliers(config, given);
    return config;
}

LoadedConfig load_config(const std::optional<std::string>& file,
                         const std::vector<std::string>& defines, char** environment) {
    const GivenValues given(file, defines, environment);
    return {resolve(given, allowed_cores()), given.warnings()};
}

} // namespace trunkline::gateway
