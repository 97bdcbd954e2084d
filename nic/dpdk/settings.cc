#include "nic/dpdk/settings.hh"

#include "nic/dpdk/device_name.hh"
#include "nic/dpdk/interface.hh"
#include "nic/reliable/packet.hh"

namespace trunkline::nic::dpdk {
namespace {

void require(bool holds, const char* message) {
    if (!holds) {
        throw std::runtime_error(message);
    }
}

void check_values(const Settings& settings) {
    const DeviceName checked(settings.device);
    const unsigned address_bits = settings.ip.is_ipv4() ? 32 : 128;
    require(settings.prefix_length >= 1 && settings.prefix_length <= address_bits,
            "dpdk_address: the prefix length must be from 1 to 32, or to 128 for IPv6");
    const Interface interface{.ip = settings.ip, .prefix_length = settings.prefix_length};
    require(interface.is_host(settings.ip),
            "dpdk_address: give the port a host address of its own, such as 10.0.0.1/24");
    require(settings.router_ip.is_unspecified() || interface.can_route_through(settings.router_ip),
            "dpdk_router: must be another host on the subnet of dpdk_address");
    require(settings.udp_port != 0, "dpdk_udp_port: must be from 1 to 65535");
    require(settings.vlan <= 4094, "dpdk_vlan: must be from 1 to 4094, or 0 for untagged");
    require(settings.mtu >= mtu_min && settings.mtu <= 9000, "dpdk_mtu: must be from 1280 to 9000");
    require(settings.window_bytes_max >= reliable::window_bytes_min &&
                settings.window_bytes_max <= reliable::window_bytes_limit,
            "dpdk_window_bytes: must be from 64 KiB to 1 GiB");
}

} // namespace

std::string Settings::reworded(std::string_view message) const {
    std::string text(message);
    for (const std::string_view key :
         {"dpdk_device", "dpdk_address", "dpdk_router", "dpdk_vlan", "dpdk_mtu", "dpdk_queues"}) {
        for (std::size_t at = text.find(key); at != std::string::npos;
             at = text.find(key, at + key_prefix.size() + key.size())) {
            text.insert(at, key_prefix);
        }
    }
    return text;
}

void validate(std::span<const Settings> ports) {
    for (const Settings& port : ports) {
        port.rewording([&] { check_values(port); });
        const DeviceName device(port.device);
        for (const Settings& earlier : std::span(ports.data(), &port)) {
            const DeviceName other(earlier.device);
            const bool are_memifs =
                device.kind() == DeviceKind::memif && other.kind() == DeviceKind::memif;
            port.rewording([&] {
                require(device.bus_name() != other.bus_name(),
                        "dpdk_device: the other port has this name; a virtual device can take "
                        "another number, as in net_memif1");
                require(!are_memifs || device.option("socket") != other.option("socket"),
                        "dpdk_device: each memif needs a socket of its own");
                require(port.ip != earlier.ip, "dpdk_address: the other port has this address");
            });
        }
    }
}

} // namespace trunkline::nic::dpdk
