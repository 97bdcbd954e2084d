#pragma once

#include "nic/dpdk/device_name.hh"

// Why a device cannot be used, in words that say what to do.
namespace trunkline::nic::dpdk {

/// Throws std::runtime_error for what is sure to stop DPDK, whose own messages would mislead.
void check_prerequisites(const DeviceName& device);

std::string remedy_for(const DeviceName& device);

} // namespace trunkline::nic::dpdk
