#pragma once

#include "nic/dpdk/device_plan.hh"

// A port that shares its NIC with the kernel would take all of the kernel's traffic. An isolated
// one gets only what it asks for. Both return 0 or a negative errno.
namespace trunkline::nic::dpdk {

/// Before the port is first configured.
int isolate(std::uint16_t port_id);

/// After each start: asks for the packets to the port's address, and to its IPv6 group.
int claim_own_packets(std::uint16_t port_id, const Settings& settings, const DevicePlan& plan);

} // namespace trunkline::nic::dpdk
