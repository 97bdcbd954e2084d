#include "nic/dpdk/quirks.hh"

#include <rte_memzone.h>
#include <rte_version.h>

namespace trunkline::nic::dpdk {

void adapt_plan(DevicePlan& plan, const rte_eth_dev_info& info) {
    const std::string_view driver = info.driver_name != nullptr ? info.driver_name : "";
    const std::uint32_t flags = info.dev_flags != nullptr ? *info.dev_flags : 0;
    plan.configuration.intr_conf.rmv = (flags & RTE_ETH_DEV_INTR_RMV) != 0;
    // It learns of its link only from these events.
    plan.configuration.intr_conf.lsc = driver == "net_ena" && (flags & RTE_ETH_DEV_INTR_LSC) != 0;

    // Only the queue format DQO has LRO, and the driver of 22.11 sets up half of such a queue.
    if (driver == "net_gve" && RTE_VERSION < RTE_VERSION_NUM(23, 7, 0, 0) &&
        (info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_TCP_LRO) != 0) {
        reject_device("this gVNIC has DQO queues, which need a newer DPDK; use net_af_packet");
    }
}

int finish_configuring(std::uint16_t port_id, std::string_view driver, const DevicePlan& plan) {
    // These tell their device the MTU only when it is set.
    return driver == "net_ena" || driver == "net_gve" ? rte_eth_dev_set_mtu(port_id, plan.mtu) : 0;
}

void free_leftovers(std::string_view driver, const DeviceName& device) {
    if (driver != "net_gve") {
        return;
    }
    for (const char* suffix : {"_cnt_arr", "_irqmz"}) {
        if (const auto* zone = rte_memzone_lookup(("gve_" + device.bus_name() + suffix).c_str())) {
            rte_memzone_free(zone);
        }
    }
}

} // namespace trunkline::nic::dpdk
