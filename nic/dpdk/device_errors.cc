#include "nic/dpdk/device_errors.hh"

#include "nic/dpdk/drivers.hh"
#include "nic/dpdk/kernel_interface.hh"

#include <sys/socket.h>

#include <cstring>

namespace trunkline::nic::dpdk {
namespace {

constexpr const char* set_up_remedy =
    "`sudo trunkline doctor --service` names what is missing, and `trunkline setup` sets it up";

/// Whether this process may open such a socket, and has CAP_NET_ADMIN. Without that, the AF_XDP
/// driver would wait in poll() when nothing arrives, and the other could not start its interface.
bool has_rights_for(int family) {
    const Descriptor socket(::socket(family, SOCK_RAW | SOCK_CLOEXEC, 0));
    return set_option(socket.get(), SOL_SOCKET, SO_PREFER_BUSY_POLL, 1);
}

std::string xdp_remedy(const DeviceName& device) {
    const auto interface = KernelInterface::named(*device.option("iface"));
    const int error = interface ? interface->native_xdp_error() : ENODEV;
    if (error == EPERM) {
        return set_up_remedy;
    }
    if (error != 0) {
        return std::string("the interface's driver will not run XDP (") + std::strerror(error) +
               "); lower its MTU, or use net_af_packet";
    }
    return "check that the gateway has CAP_SYS_ADMIN, that no other process has this queue of the "
           "interface, that queue_count is within `ethtool -l`, that the interface has no foreign "
           "XDP program (`ip link set dev NAME xdp off`), and that " +
           package_of("net-af-xdp") + " is installed";
}

} // namespace

void check_prerequisites(const DeviceName& device) {
    if (!device.is_kernel_interface()) {
        return;
    }
    if (!KernelInterface::named(*device.option("iface"))) {
        reject_device("there is no interface '" + *device.option("iface") +
                      "'; `ip link` lists them");
    }
    const bool is_xdp = device.kind() == DeviceKind::af_xdp;
    if (!has_rights_for(is_xdp ? AF_XDP : AF_PACKET)) {
        reject_device(device.name() + " needs CAP_NET_RAW, CAP_NET_ADMIN and sockets of " +
                      (is_xdp ? "AF_XDP" : "AF_PACKET") + "; " + set_up_remedy);
    }
}

std::string remedy_for(const DeviceName& device) {
    switch (device.kind()) {
    case DeviceKind::pci:
    case DeviceKind::vmbus:
        return set_up_remedy;
    case DeviceKind::memif:
        return "check that no other server has this socket, that its folder exists and is "
               "writable, and that " +
               package_of("net-memif") + " is installed";
    case DeviceKind::af_xdp:
        return xdp_remedy(device);
    case DeviceKind::af_packet:
        return "check its options, and install " + package_of("net-af-packet");
    case DeviceKind::other_virtual:
        break;
    }
    return "check its name and options, and install its librte-net driver";
}

} // namespace trunkline::nic::dpdk
