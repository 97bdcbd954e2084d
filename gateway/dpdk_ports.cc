#include "gateway/dpdk_ports.hh"

#include "base/event/log.hh"
#include "gateway/module.hh"
#include "nic/dpdk/port.hh"

#include <algorithm>

namespace trunkline::gateway {

std::vector<nic::dpdk::Settings> port_settings(const Config& config) {
    std::vector<nic::dpdk::Settings> ports{{.device = config.dpdk_device,
                                            .ip = config.dpdk_ip,
                                            .prefix_length = config.dpdk_prefix_length,
                                            .router_ip = config.dpdk_router,
                                            .udp_port = config.dpdk_udp_port,
                                            .vlan = config.dpdk_vlan,
                                            .mtu = config.dpdk_mtu,
                                            .queues = config.dpdk_queues,
                                            .huge_pages = config.dpdk_huge_pages,
                                            .window_bytes_max = config.dpdk_window_bytes,
                                            .eal_arguments = config.dpdk_eal_args}};
    for_each_module(&ModuleType::plan_dpdk_ports, config, ports);
    std::erase_if(ports, [](const nic::dpdk::Settings& port) { return port.device.empty(); });
    return ports;
}

namespace {

void log_from_dpdk(nic::dpdk::LogLevel level, std::string_view text) {
    constexpr std::array writers{log::debug, log::info, log::warn, log::error};
    writers[static_cast<std::size_t>(level)](text);
}

} // namespace

DpdkPorts::DpdkPorts(const Config& config, const std::function<void(unsigned)>& wake_worker) {
    using nic::dpdk::Port;
    const std::vector<nic::dpdk::Settings> ports = port_settings(config);
    if (ports.empty()) {
        return;
    }
    const auto eal = Port::start_dpdk(ports, config.workers, log_from_dpdk);
    for (const nic::dpdk::Settings& settings : ports) {
        ports_[std::string(settings.key_prefix)] =
            std::make_unique<Port>(eal, settings, config.workers, log_from_dpdk, wake_worker);
    }
}

DpdkPorts::~DpdkPorts() = default;

nic::dpdk::Port* DpdkPorts::find(const std::string& key_prefix) const {
    return ports_.contains(key_prefix) ? ports_.at(key_prefix).get() : nullptr;
}

std::vector<nic::dpdk::Port*> DpdkPorts::all() const {
    std::vector<nic::dpdk::Port*> all(ports_.size());
    std::ranges::transform(ports_, all.begin(), [](const auto& port) { return port.second.get(); });
    return all;
}

} // namespace trunkline::gateway
