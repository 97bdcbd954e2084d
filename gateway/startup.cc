#include "gateway/startup.hh"

#include "base/event/log.hh"
#include "base/os/descriptor_limit.hh"
#include "base/os/random.hh"
#include "gateway/config/cores.hh"
#include "gateway/dpdk_ports.hh"
#include "gateway/module.hh"
#include "tls/pools.hh"

#include <malloc.h>
#include <sys/resource.h>

#include <csignal>

namespace trunkline::gateway {

dataplane::Settings dataplane_settings(const Config& config) {
    return {.run = random_u64() | 1U,
            .workers = config.workers,
            .shards = config.dataplane_shards,
            .busy_poll = config.poll_mode == PollMode::busy,
            .memory_bytes = config.worker_memory_bytes,
            .prefetch_bundles = config.broker_bridge_prefetch_data,
            .flow_window_bytes = config.flow_window_bytes,
            .subscriber_buffer_bytes = config.subscriber_buffer_bytes,
            .subscriber_stall_min_bytes = config.subscriber_stall_min_bytes,
            .subscriber_buffer_frames =
                config.topic_prefetch_limit > 0 ? config.topic_prefetch_limit : SIZE_MAX,
            .subscriptions_max = config.subscriptions_max,
            .tenant_memory_bytes =
                config.tenant_memory_bytes > 0 ? config.tenant_memory_bytes : SIZE_MAX,
            .subscriber_stall = config.subscriber_stall,
            .session_wait = config.dataplane_session_wait,
            .link_timeout = config.link_timeout};
}

void check(const Config& config) {
    for_each_module(&ModuleType::check, config, load_credentials(config).identity);
    nic::dpdk::validate(port_settings(config));
}

std::map<std::string, HostPort> listeners_of(const Config& config) {
    std::map<std::string, HostPort> listeners{
        {"admin_port", {config.admin_bind_address, config.admin_port}},
        {"client_port", {config.client_bind_address, config.client_port}}};
    if (!config.tls_cert.empty()) {
        listeners["broker_port"] = {config.broker_bind_address, config.broker_port};
    }
    for (const ModuleType* type : module_types()) {
        if (type->listener != nullptr) {
            listeners.insert(type->listener(config));
        }
    }
    std::erase_if(listeners, [](const auto& listener) { return listener.second.port == 0; });
    return listeners;
}

void prepare_process() {
    tls::use_thread_local_pools();
    // Left to itself, glibc raises both to suit the largest block ever freed. Each thread would
    // then keep the memory of its largest burst, such as the store's backlog, for good.
    ::mallopt(M_MMAP_THRESHOLD, 512 * kib);
    ::mallopt(M_TRIM_THRESHOLD, 1 * mib);
    std::signal(SIGPIPE, SIG_IGN);
    rlimit descriptors{};
    ::getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &descriptors);
}

// A client of the library can have a control connection beside its data connection.
void warn_of_descriptor_limit(const Config& config) {
    const std::size_t own = 32 + 4 * std::size_t{config.workers};
    const std::size_t needed = 2 * std::size_t{config.clients_max} + own;
    if (descriptors_for(DescriptorUse::data) < needed) {
        log::warn("the limit of " + std::to_string(descriptor_limit()) +
                  " open files is too low for clients_max, which is " +
                  std::to_string(config.clients_max) + ", so clients may be refused; raise it to " +
                  std::to_string(needed + descriptor_reserve_max) +
                  " with `ulimit -Hn`, or LimitNOFILE under systemd");
    }
}

std::vector<unsigned> spare_cores(const Config& config) {
    std::vector<unsigned> cores = allowed_cores();
    std::erase_if(cores, [&](unsigned core) {
        return core == config.control_core || std::ranges::count(config.worker_cores, core) > 0;
    });
    return cores.empty() ? std::vector{config.control_core} : cores;
}

} // namespace trunkline::gateway
