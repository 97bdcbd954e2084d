#pragma once

#include <cstdint>

// What drivers and VFIO say of a device. They say it on DPDK's interrupt thread, which may not
// close a device, so it is only noted there.
namespace trunkline::nic::dpdk {

enum class Event : std::uint8_t { none, reset, removal };

/// Once, after DPDK has started. From then on, touching a device that has vanished is survived.
void watch_events();

Event take_event(std::uint16_t port_id);

} // namespace trunkline::nic::dpdk
