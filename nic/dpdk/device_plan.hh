#pragma once

#include "nic/dpdk/device_name.hh"
#include "nic/dpdk/interface.hh"
#include "nic/dpdk/settings.hh"

#include <rte_ethdev.h>

namespace trunkline::nic::dpdk {

/// How to set a device up, given what it can do.
struct DevicePlan {
    std::uint16_t queues;
    rte_eth_conf configuration;
    std::uint16_t mtu;
    bool offloads_checksums;
};

/// Touches no device. Throws std::runtime_error if the settings ask for more than it has.
DevicePlan plan_device(const Settings& settings, const DeviceName& device, unsigned workers,
                       const rte_eth_dev_info& info);

/// A driver that shares its NIC with the kernel sets the MTU for both, so the port goes by the
/// kernel's.
void keep_kernels_mtu(DevicePlan& plan, unsigned mtu, const rte_eth_dev_info& info);

} // namespace trunkline::nic::dpdk
