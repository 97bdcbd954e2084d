#pragma once

// What a DPDK port needs of its host, and the commands that provide it for good. The judges offer
// them as remedies, and `trunkline setup` puts them together.

#include "cli/doctor/facts.hh"
#include "cli/doctor/finding.hh"

namespace trunkline::checkup {

/// How DPDK reaches a device.
enum class Way : std::uint8_t {
    none, // It needs nothing of the kernel.
    vfio,
    uio,    // Without an IOMMU.
    shared, // Through the kernel's own driver, as with a ConnectX.
    af_packet,
    af_xdp,
};

Way way_of(const Facts& facts, const Port& port);

/// The kernel driver that a NIC must be bound to.
std::string kernel_driver_for(const Facts& facts, const Port& port);

/// By number, with their names.
std::map<unsigned, std::string> capabilities_for(const Facts& facts, const Port& port);

/// Why the device cannot be given to DPDK by a command, or nothing.
std::string obstacle_to(const Port& port);

Commands install_dpdk_driver(const Port& port);
/// For Intel's E810.
Commands install_firmware();

/// A udev rule, which binds the NIC or brings the interface up, and gives its files to the service:
/// now, at each boot, and when the device returns.
Commands prepare_device(const Facts& facts, const Port& port);

/// A drop-in, with the least that the service needs for the port.
Commands grant_rights(const Facts& facts, const Port& port);

/// Now and at each boot.
Commands reserve_huge_pages(const HugePages& pool, std::size_t pages);

} // namespace trunkline::checkup
