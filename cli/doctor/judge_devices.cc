// A port's driver, its IOMMU group, and its kernel interface.

#include "cli/doctor/commands.hh"
#include "cli/doctor/judges.hh"
#include "cli/doctor/port_needs.hh"

#include <cstring>

namespace trunkline::checkup {
namespace {

void judge_rights(const Facts& facts, const Port& port, const Check& check) {
    std::string missing;
    const auto add = [&](const std::string& what) {
        missing.append(missing.empty() ? "" : ", ").append(what);
    };
    for (const auto& [capability, name] : capabilities_for(facts, port)) {
        if (!facts.process.has(capability)) {
            add(name);
        }
    }
    if (port.socket_error == EAFNOSUPPORT) {
        add(way_of(facts, port) == Way::af_xdp ? "AF_XDP sockets" : "AF_PACKET sockets");
    }
    if (port.xdp_error == EPERM) {
        add("the system call bpf");
    }
    Commands remedy = port.closed_files.empty() ? Commands{} : prepare_device(facts, port);
    for (const std::string& file : port.closed_files) {
        add("access to " + file);
    }
    if (!missing.empty()) {
        std::ranges::copy(grant_rights(facts, port), std::back_inserter(remedy));
        check.fail(port.key + " needs what this process lacks: " + missing, remedy);
    }
}

void judge_missing_iommu(const Machine& machine, const Nic& device, const Check& check) {
    const std::string message = device.address + " is behind no IOMMU";
    // AMD's and Arm's are on unless they are turned off.
    if (machine.is_intel && machine.kernel_arguments.find("intel_iommu=on") == std::string::npos) {
        check.fail(message, add_kernel_arguments("iommu", "intel_iommu=on iommu=pt"));
    } else {
        check.fail(message +
                       ". Enable VT-d or AMD-Vi in the firmware, and see that no kernel argument "
                       "turns it off",
                   {"sudo systemctl reboot --firmware-setup"});
    }
}

void judge_iommu_group(const Nic& device, const IommuGroup& group, const Check& check) {
    for (const Nic& other : group.members) {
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
    if (check.has_found_nothing()) {
        check.pass(device.address + " has a group that VFIO can use");
    }
}

void judge_iommu(const Facts& facts, const Port& port, const Check& check) {
    const Way way = way_of(facts, port);
    if (way == Way::uio || (way == Way::vfio && port.iommu_group && !port.iommu_group->is_real)) {
        check.warn(port.nic->address + " runs without one, so it and the gateway can reach all of "
                                       "this host's memory",
                   {});
    } else if (way == Way::vfio && port.iommu_group) {
        judge_iommu_group(*port.nic, *port.iommu_group, check);
    } else if (way == Way::vfio) {
        judge_missing_iommu(facts.machine, *port.nic, check);
    }
}

void judge_binding(const Facts& facts, const Port& port, const Check& check) {
    const Nic& device = *port.nic;
    const std::string wanted = kernel_driver_for(facts, port);
    const std::string bound =
        device.address + " is bound to " + (device.driver.empty() ? "nothing" : device.driver);
    if (device.driver == wanted) {
        check.pass(bound);
    } else if (way_of(facts, port) == Way::shared) {
        check.fail(bound + ". A ConnectX needs the kernel's driver",
                   {"sudo dpdk-devbind.py --bind=" + wanted + ' ' + device.address +
                    "  # mlx4_core for a ConnectX-3"});
    } else {
        check.fail(bound + ". DPDK needs " + wanted + ", which takes the NIC from the kernel",
                   prepare_device(facts, port));
    }
}

void judge_interface(const Facts& facts, const Port& port, const Check& check) {
    const std::string name = *port.device.option("iface");
    const std::string set_link = "sudo ip link set dev " + shell_word(name);
    if (!port.interface->is_up) {
        check.fail(name + " is down", {set_link + " up"});
    }
    if (const std::string mtu = std::to_string(port.mtu); port.interface->mtu < port.mtu) {
        check.fail(name + " has an MTU below the port's " + mtu, {set_link + " mtu " + mtu});
    }
    const std::string queues = port.device.option("queue_count").value_or("1");
    if (way_of(facts, port) == Way::af_xdp && std::to_string(port.interface->queues) != queues) {
        check.fail(name + " has " + std::to_string(port.interface->queues) +
                       " queues, and af_xdp must bind them all; queue_count is " + queues,
                   {set_queues("sudo ", port)});
    }
    if (port.xdp_error != 0 && port.xdp_error != EPERM) {
        check.fail("the driver of " + name + " will not run XDP: " + std::strerror(port.xdp_error),
                   set_key(facts.file, port.key, "net_af_packet0,iface=" + name));
    }
    if (check.has_found_nothing()) {
        check.pass(name + " is ready for " + port.device.name());
    }
}

} // namespace

void judge_devices(const Facts& facts, Findings& findings) {
    for (const Port& port : facts.ports) {
        const Check check{"driver", findings};
        const bool is_interface = port.device.is_kernel_interface();
        if (const std::string obstacle = obstacle_to(port); !obstacle.empty() && !port.interface) {
            check.fail(obstacle,
                       {is_interface || port.nic ? "ip -brief address" : "lspci -D -d ::0200"});
            continue;
        }
        if (port.dpdk_driver.empty()) {
            check.fail("no installed driver of DPDK's is for " + port.device.name(),
                       install_dpdk_driver(port));
        }
        if (port.lacks_firmware) {
            check.fail("its driver needs the firmware file intel/ice/ddp/ice.pkg",
                       install_firmware());
        }
        if (port.nic) {
            judge_iommu(facts, port, {"iommu", findings}); // VFIO takes no device without it.
            judge_binding(facts, port, check);
        } else if (is_interface) {
            judge_interface(facts, port, check);
        }
        judge_rights(facts, port, {"rights", findings});
    }
}

} // namespace trunkline::checkup
