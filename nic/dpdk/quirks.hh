#pragma once

#include "nic/dpdk/device_plan.hh"

// What single drivers need beyond what they tell. None of these drivers can be run in an emulator,
// so each case rests on its source.
namespace trunkline::nic::dpdk {

/// Throws std::runtime_error for a device that its driver accepts, and would then crash on.
void adapt_plan(DevicePlan& plan, const rte_eth_dev_info& info);

/// After it is configured. Returns 0 or a negative errno.
int finish_configuring(std::uint16_t port_id, std::string_view driver, const DevicePlan& plan);

/// After it is removed: frees what would keep it from being opened again.
void free_leftovers(std::string_view driver, const DeviceName& device);

} // namespace trunkline::nic::dpdk
