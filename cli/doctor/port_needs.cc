#include "cli/doctor/port_needs.hh"

#include "base/text/words.hh"
#include "cli/doctor/commands.hh"
#include "nic/dpdk/drivers.hh"

#include <linux/capability.h>

namespace trunkline::checkup {
namespace {

using Lines = std::vector<std::string>;
using nic::dpdk::DeviceKind;

constexpr unsigned amazon = 0x1d0f;
constexpr unsigned mellanox = 0x15b3;

bool is_on_uio(const Nic& nic) {
    return nic.driver == "uio_pci_generic" || nic.driver == "igb_uio";
}

void append(Lines& lines, const Lines& more) {
    lines.insert(lines.end(), more.begin(), more.end());
}

/// The class keeps it from a disk that comes to have the address.
Lines binding_rules(const Port& port, const std::string& driver) {
    const bool is_pci = port.device.kind() == DeviceKind::pci;
    const std::string bus = is_pci ? "pci" : "vmbus";
    return {R"(ACTION=="add", SUBSYSTEM==")" + bus + R"(", KERNEL==")" + port.device.bus_name() +
            (is_pci ? R"(", ATTR{class}=="0x02*)" : "") + R"(", DRIVER!=")" + driver +
            R"(", ATTR{driver_override}=")" + driver + R"(", RUN+="/bin/sh -c '/sbin/modprobe )" +
            driver + "; echo %k > /sys%p/driver/unbind; echo %k > /sys/bus/" + bus +
            R"(/drivers_probe'")"};
}

Lines ownership_rules(const Port& port, Way way) {
    const std::string address = port.device.bus_name();
    if (way == Way::vfio) {
        const bool is_made_up = port.iommu_group && !port.iommu_group->is_real; // noiommu-N
        return {R"(SUBSYSTEM=="vfio", TEST=="/sys/kernel/iommu_groups/)" +
                std::string(is_made_up ? "%n" : "%k") + "/devices/" + address +
                R"(", OWNER="trunkline")"};
    }
    std::string rule = R"(SUBSYSTEM=="uio", KERNELS==")" + address + R"(", OWNER="trunkline")";
    if (port.device.kind() == DeviceKind::pci) {
        rule += R"(, RUN+="/bin/sh -c 'cd /)" + port.device.sysfs_folder() +
                R"( && chown trunkline config resource[0-9]*'")";
    }
    return {rule};
}

/// A renamed interface has its name only in the event "move".
Lines interface_rules(const Port& port) {
    const std::string name = *port.device.option("iface");
    const std::string match = R"(ACTION=="add|move", SUBSYSTEM=="net", ENV{INTERFACE}==")" + name;
    const unsigned mtu = std::max(port.interface->mtu, port.mtu);
    std::string script = "/bin/ip link set dev " + name + " up mtu " + std::to_string(mtu);
    if (port.device.kind() == DeviceKind::af_xdp) {
        script += "; export PATH=/usr/sbin:/usr/bin; " + set_queues("", port);
    }
    return {match + R"(", RUN+="/bin/sh -c ')" + script + R"('")"};
}

} // namespace

Way way_of(const Facts& facts, const Port& port) {
    switch (port.device.kind()) {
    case DeviceKind::af_packet:
        return Way::af_packet;
    case DeviceKind::af_xdp:
        return Way::af_xdp;
    case DeviceKind::vmbus:
        return Way::uio;
    case DeviceKind::pci:
        break;
    default:
        return Way::none;
    }
    if (port.nic && port.nic->vendor == mellanox) {
        return Way::shared;
    }
    // Bare metal has an IOMMU to turn on. Most virtual machines have none.
    const bool must_do_without = !port.iommu_group && facts.machine.is_virtual;
    return must_do_without || (port.nic && is_on_uio(*port.nic)) ? Way::uio : Way::vfio;
}

std::string kernel_driver_for(const Facts& facts, const Port& port) {
    if (port.device.kind() == DeviceKind::vmbus) {
        return "uio_hv_generic";
    }
    switch (way_of(facts, port)) {
    case Way::uio:
        return is_on_uio(*port.nic)     ? port.nic->driver
               : port.nic->has_line_irq ? "uio_pci_generic"
                                        : "igb_uio";
    case Way::shared:
        return port.nic->driver.starts_with("mlx") ? port.nic->driver : "mlx5_core";
    default:
        return "vfio-pci";
    }
}

std::map<unsigned, std::string> capabilities_for(const Facts& facts, const Port& port) {
    // Without an IOMMU, DPDK reads its pages' physical addresses. libxdp looks programs up by id.
    const std::pair admin{CAP_SYS_ADMIN, "CAP_SYS_ADMIN"};
    const std::pair net_admin{CAP_NET_ADMIN, "CAP_NET_ADMIN"};
    const std::pair net_raw{CAP_NET_RAW, "CAP_NET_RAW"};
    switch (way_of(facts, port)) {
    case Way::vfio:
        if (port.iommu_group && !port.iommu_group->is_real) {
            return {admin, {CAP_SYS_RAWIO, "CAP_SYS_RAWIO"}};
        }
        return {};
    case Way::uio:
        if (port.device.kind() == DeviceKind::vmbus) { // Its channels' files appear as it runs.
            return {admin, net_admin, net_raw, {CAP_DAC_OVERRIDE, "CAP_DAC_OVERRIDE"}};
        }
        return {admin};
    case Way::shared:
    case Way::af_packet:
        return {net_admin, net_raw};
    case Way::af_xdp:
        return {net_admin, net_raw, admin};
    default:
        return {};
    }
}

std::string obstacle_to(const Port& port) {
    if (port.device.is_kernel_interface()) {
        const std::string name = *port.device.option("iface");
        const bool is_plain = text::is_name(name, "-._") &&
                              text::is_name(port.device.option("queue_count").value_or("1"), "");
        return !port.interface ? "there is no interface " + name
               : is_plain      ? ""
                               : "a udev rule cannot hold the options of " + port.key;
    }
    if (port.device.is_nic() && (!port.nic || !port.nic->is_network)) {
        return port.key + " names " + port.device.name() + ", which is " +
               (port.nic ? "no network device" : "not in this host");
    }
    if (port.nic && port.nic->vendor != mellanox && !port.nic->interface_in_use.empty()) {
        return port.device.name() + " is the kernel's " + port.nic->interface_in_use +
               ", which is in use. If the host can do without it, take it down first";
    }
    return {};
}

Commands install_dpdk_driver(const Port& port) {
    static const std::map<unsigned, Lines> by_vendor{
        {0x15ad, {"net-vmxnet3"}},
        {mellanox, {"net-mlx5", "net-mlx4"}},
        {0x1ae0, {"net-gve"}},
        {0x1af4, {"net-virtio"}},
        {amazon, {"net-ena"}},
        {0x8086, {"net-e1000", "net-i40e", "net-iavf", "net-ice", "net-igc", "net-ixgbe"}}};
    static const std::map<DeviceKind, Lines> by_kind{
        {DeviceKind::vmbus, {"net-netvsc", "net-mlx5"}},
        {DeviceKind::memif, {"net-memif"}},
        {DeviceKind::af_xdp, {"net-af-xdp"}},
        {DeviceKind::af_packet, {"net-af-packet"}}};
    const Lines drivers = by_kind.contains(port.device.kind()) ? by_kind.at(port.device.kind())
                          : port.nic && by_vendor.contains(port.nic->vendor)
                              ? by_vendor.at(port.nic->vendor)
                              : Lines{};
    std::string command = "sudo apt-get install -y";
    for (const std::string& driver : drivers) {
        command.append(" ").append(nic::dpdk::package_of(driver));
    }
    return {drivers.empty() ? command + " librte-meta-net" : command};
}

Commands install_firmware() {
    return {"sudo apt-get install -y firmware-intel-misc || sudo apt-get install -y "
            "firmware-misc-nonfree  # from non-free-firmware"};
}

Commands prepare_device(const Facts& facts, const Port& port) {
    const Way way = way_of(facts, port);
    const std::string rules = "/etc/udev/rules.d/90-trunkline-" + port.key + ".rules";
    const std::string trigger = "sudo udevadm trigger --settle --action=add ";
    if (port.device.is_kernel_interface()) {
        return {write_file(rules, interface_rules(port)), "sudo udevadm control --reload",
                trigger + "/sys/class/net/" + *port.device.option("iface")};
    }
    if (way != Way::vfio && way != Way::uio) {
        return {};
    }
    const std::string driver = kernel_driver_for(facts, port);
    Lines lines = binding_rules(port, driver);
    append(lines, ownership_rules(port, way));
    Commands commands;
    if (driver == "igb_uio" && port.nic->driver != driver) {
        commands = {"sudo apt-get install -y dpdk-kmods-dkms linux-headers-$(dpkg "
                    "--print-architecture)"};
    }
    if (driver == "igb_uio" && port.nic->vendor == amazon) { // Its low-latency queues need this.
        commands.push_back(
            write_file("/etc/modprobe.d/trunkline.conf", {"options igb_uio wc_activate=1"}));
    }
    // DPDK and systemd look for the module only as they start, even if the device is away.
    append(commands, {write_file("/etc/modules-load.d/trunkline-" + port.key + ".conf", {driver}),
                      "sudo modprobe " + driver, write_file(rules, lines),
                      "sudo udevadm control --reload", trigger + '/' + port.device.sysfs_folder(),
                      trigger + "--subsystem-match=" + (way == Way::vfio ? "vfio" : "uio")});
    return commands;
}

Commands grant_rights(const Facts& facts, const Port& port) {
    const Way way = way_of(facts, port);
    if (way == Way::none) {
        return {};
    }
    Lines lines{"ExecStartPre=-+udevadm settle --timeout=30"};
    if (port.device.is_nic()) {
        append(lines, {"PrivateDevices=no", "DevicePolicy=closed"});
    }
    // Azure's fast path is a ConnectX behind the VMBus device.
    const bool uses_verbs = way == Way::shared || port.device.kind() == DeviceKind::vmbus;
    if (uses_verbs) {
        append(lines, {"DeviceAllow=char-infiniband_verbs rw"});
    }
    if (uses_verbs || way == Way::af_packet) {
        append(lines, {"RestrictAddressFamilies=AF_PACKET"});
    }
    if (uses_verbs || way == Way::vfio || way == Way::af_xdp) {
        append(lines, {"LimitMEMLOCK=infinity"});
    }
    if (way == Way::vfio) {
        append(lines, {"DeviceAllow=/dev/vfio/vfio rw", "DeviceAllow=char-vfio rw"});
    } else if (way == Way::uio) {
        append(lines, {"DeviceAllow=char-uio rw", "ReadWritePaths=/sys/devices"});
    } else if (way == Way::af_xdp) {
        append(lines, {"RestrictAddressFamilies=AF_XDP", "SystemCallFilter=bpf"});
    }
    std::string names;
    for (const auto& [capability, name] : capabilities_for(facts, port)) {
        names.append(names.empty() ? "" : " ").append(name);
    }
    if (!names.empty()) {
        append(lines, {"CapabilityBoundingSet=" + names, "AmbientCapabilities=" + names});
    }
    return set_in_service(port.key, lines);
}

Commands reserve_huge_pages(const HugePages& pool, std::size_t pages) {
    const std::string node = pool.node ? "node" + std::to_string(*pool.node) : "";
    const std::string count = (pool.node ? "/sys/devices/system/node/" + node : "/sys/kernel/mm") +
                              "/hugepages/hugepages-" + std::to_string(pool.page_bytes / kib) +
                              "kB/nr_hugepages";
    const std::string file =
        "/etc/tmpfiles.d/trunkline-pages" + (pool.node ? '-' + node : "") + ".conf";
    return {write_file(file, {"w " + count + " - - - - " + std::to_string(pages)}),
            "sudo systemd-tmpfiles --create " + file};
}

} // namespace trunkline::checkup
