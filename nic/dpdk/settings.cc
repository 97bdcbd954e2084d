#include "nic/dpdk/settings.hh"

#include "nic/dpdk/device_name.hh"
#include "nic/dpdk/interface.hh"
#include "nic/reliable/packet.hh"

#include <stdexcept>

namespace trunkline::nic::dpdk {
namespace {

void require(bool holds, const char* message) {
    if (!holds) {
        throw std::runtime_error(message);
    }
}

} // namespace

void validate(const Settings& settings) {
    const DeviceName checked(settings.device);
    require(settings.prefix_length >= 1 && settings.prefix_length <= 32,
            "dpdk_address: the prefix length must be from 1 to 32");
    const Interface interface{.ip = settings.ip, .prefix_length = settings.prefix_length};
    require(interface.is_host(settings.ip),
            "dpdk_address: give the port a host address of its own, such as 10.0.0.1/24");
    if (settings.router_ip != 0) {
        require(settings.router_ip != settings.ip && interface.is_host(settings.router_ip),
                "dpdk_router: must be the address of another host");
        require(settings.prefix_length == 32 || interface.is_on_link(settings.router_ip),
                "dpdk_router: must be on the subnet of dpdk_address");
    }
    require(settings.udp_port != 0, "dpdk_udp_port: must be from 1 to 65535");
    require(settings.vlan <= 4094, "dpdk_vlan: must be from 1 to 4094, or 0 for untagged");
    require(settings.mtu >= 1280 && settings.mtu <= 9000, "dpdk_mtu: must be from 1280 to 9000");
    require(settings.window_bytes_max >= reliable::window_bytes_min &&
                settings.window_bytes_max <= 1024 * mib,
            "dpdk_window_bytes: must be from 64 KiB to 1 GiB");
}

} // namespace trunkline::nic::dpdk
