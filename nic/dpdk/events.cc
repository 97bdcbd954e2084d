#include "nic/dpdk/events.hh"

#include <rte_dev.h>
#include <rte_ethdev.h>

#include <array>
#include <atomic>

namespace trunkline::nic::dpdk {
namespace {

// The interrupt thread outlives every object of ours.
std::array<std::atomic<Event>, RTE_MAX_ETHPORTS> events_by_port;

int on_port_event(std::uint16_t port_id, rte_eth_event_type type, void* /*own*/, void* /*more*/) {
    events_by_port.at(port_id) = type == RTE_ETH_EVENT_INTR_RMV ? Event::removal : Event::reset;
    return 0;
}

/// VFIO asks for the device back, and holds up the kernel until it has it.
void on_device_event(const char* name, rte_dev_event_type type, void* /*own*/) {
    if (std::uint16_t port_id = 0;
        type == RTE_DEV_EVENT_REMOVE && rte_eth_dev_get_port_by_name(name, &port_id) == 0) {
        events_by_port.at(port_id) = Event::removal;
    }
}

} // namespace

void watch_events() {
    for (const rte_eth_event_type type : {RTE_ETH_EVENT_INTR_RESET, RTE_ETH_EVENT_INTR_RMV}) {
        rte_eth_dev_callback_register(RTE_ETH_ALL, type, on_port_event, nullptr);
    }
    rte_dev_event_callback_register(nullptr, on_device_event, nullptr);
    rte_dev_hotplug_handle_enable();
}

Event take_event(std::uint16_t port_id) {
    return events_by_port.at(port_id).exchange(Event::none);
}

} // namespace trunkline::nic::dpdk
