#include "gateway/dpdk_ports.hh"

#include "base/event/log.hh"
#include "nic/dpdk/port.hh"
#include "services/feed/settings.hh"

#include <algorithm>

namespace trunkline::ctrl {

std::vector<nic::dpdk::Settings> port_settings(const Config& config) {
    const auto senders_on = [feeds = feeds_of(config)](FeedConfig::Path path) {
        return static_cast<unsigned>(std::ranges::count_if(
            feeds, [&](const FeedConfig& feed) { return !feed.is_inbound && feed.path == path; }));
    };
    std::vector<nic::dpdk::Settings> ports{
        {.device = config.dpdk_device,
         .ip = config.dpdk_ip,
         .prefix_length = config.dpdk_prefix_length,
         .router_ip = config.dpdk_router,
         .udp_port = config.dpdk_udp_port,
         .vlan = config.dpdk_vlan,
         .mtu = config.dpdk_mtu,
         .queues = config.dpdk_queues,
         .huge_pages = config.dpdk_huge_pages,
         .window_bytes_max = config.dpdk_window_bytes,
         .eal_arguments = config.dpdk_eal_args,
         .udp_senders = senders_on(FeedConfig::Path::lanes_port)},
        {.device = config.feed_dpdk_device,
         .ip = config.feed_dpdk_ip,
         .prefix_length = config.feed_dpdk_prefix_length,
         .router_ip = config.feed_dpdk_router,
         .vlan = config.feed_dpdk_vlan,
         .mtu = config.feed_dpdk_mtu,
         .queues = config.feed_dpdk_queues,
         .huge_pages = config.dpdk_huge_pages,
         .eal_arguments = config.dpdk_eal_args,
         .udp_senders = senders_on(FeedConfig::Path::feeds_port),
         .key_prefix = "feed_"}};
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
        (settings.key_prefix.empty() ? lanes_ : feeds_) =
            std::make_unique<Port>(eal, settings, config.workers, log_from_dpdk, wake_worker);
    }
}

void DpdkPorts::check(const Config& config) {
    nic::dpdk::validate(port_settings(config));
}

DpdkPorts::~DpdkPorts() = default;

std::vector<nic::dpdk::Port*> DpdkPorts::all() const {
    std::vector ports{lanes(), feeds()};
    std::erase(ports, nullptr);
    return ports;
}

} // namespace trunkline::ctrl
