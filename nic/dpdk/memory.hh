#pragma once

#include "nic/dpdk/settings.hh"

namespace trunkline::nic::dpdk {

/// The most that DPDK takes for one or more valid ports, in huge pages or not.
std::size_t memory_bytes(std::span<const Settings> ports, unsigned workers);

} // namespace trunkline::nic::dpdk
