// A port's driver, its IOMMU group, and its kernel interface.

#include "cli/doctor/commands.hh"
#include "cli/doctor/judges.hh"

#include <linux/capability.h>

namespace trunkline::checkup {
namespace {

constexpr unsigned network_class = 0x02;
constexpr unsigned mellanox = 0x15b3;
constexpr const char* list_nics = "dpdk-devbind.py --status-dev net";

bool is_on_uio(const PciDevice& device) {
    return device.driver == "uio_pci_generic" || device.driver == "igb_uio";
}

Commands bind_to_vfio(const PciDevice& device) {
    return {"sudo modprobe vfio-pci", "sudo dpdk-devbind.py --bind=vfio-pci " + device.address};
}

/// `sandbox` has the other systemd settings that the service needs for this port.
void require_capabilities(const Facts& facts, const Port& port,
                          const std::map<unsigned, std::string>& needed,
                          std::vector<std::string> sandbox, const Check& check) {
    std::string missing;
    for (const auto& [capability, name] : needed) {
        if (!facts.process.has(capability)) {
            missing.append(missing.empty() ? "" : " ").append(name);
        }
    }
    if (!missing.empty()) {
        sandbox.insert(sandbox.end(),
                       {"CapabilityBoundingSet=" + missing, "AmbientCapabilities=" + missing});
        check.fail(port.key + " needs root, or " + missing, set_in_service(port.key, sandbox));
    }
}

void judge_missing_iommu(const Machine& machine, const PciDevice& device, const Check& check) {
    const std::string message = device.address + " is behind no IOMMU";
    // AMD's and Arm's are on unless they are turned off.
    if (machine.is_intel && !machine.is_virtual &&
        machine.kernel_arguments.find("intel_iommu=on") == std::string::npos) {
        check.fail(message, add_kernel_arguments("iommu", "intel_iommu=on iommu=pt"));
    } else if (machine.is_virtual) {
        check.fail(message + ". Give this virtual machine one, or let the NIC reach all its memory",
                   {"sudo modprobe vfio",
                    "echo 1 | sudo tee /sys/module/vfio/parameters/enable_unsafe_noiommu_mode"});
    } else {
        check.fail(message +
                       ". Enable VT-d or AMD-Vi in the firmware, and see that no kernel argument "
                       "turns it off",
                   {"sudo systemctl reboot --firmware-setup"});
    }
}

void judge_iommu_group(const Facts& facts, const PciDevice& device, const IommuGroup& group,
                       const Check& check) {
    if (!group.is_real) {
        check.warn("VFIO runs without one: " + device.address +
                       " can reach all memory, and DPDK needs root",
                   {});
    }
    for (const PciDevice& other : group.members) {
        const bool leaves_dma_to_vfio = other.driver.empty() || other.driver == "vfio-pci" ||
                                        other.driver == "pci-stub" || other.driver == "pcieport";
        if (other.address != device.address && !leaves_dma_to_vfio) {
            check.fail(device.address + " shares its group with " + other.address + ", which " +
                           other.driver +
                           " drives. Unbind that if the host can do without it, or " +
                           "move the NIC to another slot",
                       {"echo " + other.address + " | sudo tee /sys/bus/pci/devices/" +
                        other.address + "/driver/unbind"});
        }
    }
    if (device.driver == "vfio-pci" && !group.may_open) {
        check.fail("this user may not open " + group.device_file,
                   {"sudo chown " + std::to_string(facts.process.uid) + ' ' + group.device_file});
    }
    if (check.has_found_nothing()) {
        check.pass(device.address + " has a group that VFIO can use");
    }
}

// DPDK drives these NICs through the kernel's driver, so they need neither VFIO nor an IOMMU.
void judge_bifurcated(const Facts& facts, const Port& port, const Check& check) {
    const PciDevice& device = *port.pci;
    if (device.driver.starts_with("mlx")) {
        check.pass(device.address + " stays on " + device.driver);
    } else {
        check.fail(device.address + " is a ConnectX, which needs the kernel's driver",
                   {"sudo dpdk-devbind.py --bind=mlx5_core " + device.address +
                    "  # mlx4_core for a ConnectX-3"});
    }
    require_capabilities(facts, port,
                         {{CAP_NET_ADMIN, "CAP_NET_ADMIN"}, {CAP_NET_RAW, "CAP_NET_RAW"}},
                         {"PrivateDevices=no", "DeviceAllow=char-infiniband_verbs rw"}, check);
}

void judge_pci(const Facts& facts, const Port& port, const Check& check) {
    if (!port.pci || port.pci->class_code >> 16U != network_class) {
        check.fail(port.key + " names " + port.device.name() + ", which is " +
                       (port.pci ? "no network device" : "not in this host"),
                   {list_nics});
        return;
    }
    const PciDevice& device = *port.pci;
    if (device.vendor == mellanox) {
        judge_bifurcated(facts, port, check);
        return;
    }
    const std::string bound =
        device.address + " is bound to " + (device.driver.empty() ? "nothing" : device.driver);
    if (is_on_uio(device)) {
        check.warn(bound + ", which needs root and lets the NIC reach all memory",
                   bind_to_vfio(device));
        return;
    }
    // First, because vfio-pci takes no device without it.
    if (port.iommu_group) {
        judge_iommu_group(facts, device, *port.iommu_group, {"iommu", check.findings});
    } else {
        judge_missing_iommu(facts.machine, device, {"iommu", check.findings});
    }
    if (device.driver == "vfio-pci") {
        check.pass(bound);
    } else {
        check.fail(bound + ". DPDK needs vfio-pci, which takes the NIC from the kernel",
                   bind_to_vfio(device));
    }
}

// Some drivers, such as veth, count the two directions apart.
std::string set_queues(const std::string& interface, const std::string& queues) {
    const std::string command = "sudo ethtool -L " + shell_word(interface);
    const std::string count = shell_word(queues);
    return command + " combined " + count + " || " + command + " rx " + count + " tx " + count;
}

void judge_interface(const Facts& facts, const Port& port, const Check& check) {
    const std::string name = *port.device.option("iface");
    if (!port.interface) {
        check.fail("there is no interface " + name, {"ip -brief link"});
        return;
    }
    const std::string set_link = "sudo ip link set dev " + shell_word(name);
    if (!port.interface->is_up) {
        check.fail(name + " is down", {set_link + " up"});
    }
    if (const std::string mtu = std::to_string(port.mtu); port.interface->mtu < port.mtu) {
        check.fail(name + " has an MTU below the port's " + mtu, {set_link + " mtu " + mtu});
    }
    std::map<unsigned, std::string> capabilities{{CAP_NET_RAW, "CAP_NET_RAW"}};
    std::vector<std::string> sandbox{"RestrictAddressFamilies=AF_PACKET"};
    if (port.device.kind() == nic::dpdk::DeviceKind::af_xdp) {
        capabilities.insert({{CAP_NET_ADMIN, "CAP_NET_ADMIN"},
                             {CAP_IPC_LOCK, "CAP_IPC_LOCK"},
                             {CAP_BPF, "CAP_BPF"}});
        sandbox = {"RestrictAddressFamilies=AF_XDP", "SystemCallFilter=bpf"};
        const std::string queues = port.device.option("queue_count").value_or("1");
        if (std::to_string(port.interface->queues) != queues) {
            check.fail(name + " has " + std::to_string(port.interface->queues) +
                           " queues, and af_xdp must bind them all; queue_count is " + queues,
                       {set_queues(name, queues)});
        }
    }
    require_capabilities(facts, port, capabilities, std::move(sandbox), check);
    if (check.has_found_nothing()) {
        check.pass(name + " is ready for " + port.device.name());
    }
}

} // namespace

void judge_devices(const Facts& facts, Findings& findings) {
    for (const Port& port : facts.ports) {
        if (port.device.kind() == nic::dpdk::DeviceKind::pci) {
            judge_pci(facts, port, {"driver", findings});
        } else if (port.device.is_kernel_interface()) {
            judge_interface(facts, port, {"driver", findings});
        }
    }
}

} // namespace trunkline::checkup
