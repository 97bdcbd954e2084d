#include "nic/dpdk/device_plan.hh"

#include "nic/dpdk/quirks.hh"

#include <algorithm>
#include <stdexcept>

namespace trunkline::nic::dpdk {
namespace {

std::uint16_t queue_count(const Settings& settings, const DeviceName& device, unsigned workers,
                          const rte_eth_dev_info& info) {
    const unsigned offered = std::min(info.max_rx_queues, info.max_tx_queues);
    const unsigned usable = std::min(workers, offered);
    if (settings.queues > usable) {
        throw std::runtime_error("dpdk_queues: at most " + std::to_string(usable) + ", with " +
                                 std::to_string(workers) + " workers and a device that has " +
                                 std::to_string(offered));
    }
    const unsigned by_default = device.kind() == DeviceKind::memif ? 1 : usable;
    const unsigned queues = settings.queues != 0 ? settings.queues : by_default;
    if (device.is_kernel_interface() && queues < offered) {
        throw std::runtime_error("dpdk_device: the kernel spreads packets over " +
                                 std::to_string(offered) + " queues, but only " +
                                 std::to_string(queues) +
                                 " would be read; lower its queue_count or qpairs, or raise "
                                 "workers and dpdk_queues");
    }
    return static_cast<std::uint16_t>(queues);
}

/// A device that takes a little less than the usual, as Google's does, is used as it is.
std::uint16_t mtu_for(const Settings& settings, const rte_eth_dev_info& info) {
    // A driver that states its largest MTU has allowed for its own headers.
    const bool is_stated = info.max_mtu != UINT16_MAX && info.max_mtu < info.max_rx_pktlen;
    const unsigned mtu_max =
        is_stated ? info.max_mtu
                  : std::min<unsigned>(info.max_mtu,
                                       info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
    if (settings.mtu > mtu_max && (settings.mtu > RTE_ETHER_MTU || mtu_max < mtu_min)) {
        throw std::runtime_error("dpdk_mtu: this device takes at most " + std::to_string(mtu_max));
    }
    return static_cast<std::uint16_t>(std::min<unsigned>(settings.mtu, mtu_max));
}

} // namespace

DevicePlan plan_device(const Settings& settings, const DeviceName& device, unsigned workers,
                       const rte_eth_dev_info& info) {
    // memif claims Ethernet's usual size, and carries whatever fits its slots.
    const bool is_memif = device.kind() == DeviceKind::memif;
    DevicePlan plan{.queues = queue_count(settings, device, workers, info),
                    .mtu = is_memif ? settings.mtu : mtu_for(settings, info)};
    rte_eth_rxmode& rx = plan.configuration.rxmode;
    rte_eth_txmode& tx = plan.configuration.txmode;
    rx.mtu = is_memif ? std::min<unsigned>(settings.mtu, RTE_ETHER_MTU) : plan.mtu;

    const std::uint64_t hashed =
        info.flow_type_rss_offloads &
        (settings.ip.is_ipv4() ? RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_UDP
                               : RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_NONFRAG_IPV6_UDP);
    if (plan.queues > 1 && hashed != 0) {
        rx.mq_mode = RTE_ETH_MQ_RX_RSS;
        plan.configuration.rx_adv_conf.rss_conf.rss_hf = hashed;
    }

    const auto enable_tx = [&](std::uint64_t wanted) {
        const bool is_offered = (info.tx_offload_capa & wanted) == wanted;
        tx.offloads |= is_offered ? wanted : 0;
        return is_offered;
    };
    enable_tx(RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE); // One pool, and no buffer is ever shared.
    // A driver does not say whether its offload covers IPv6, and ENA's may not.
    plan.offloads_checksums = settings.ip.is_ipv4() && enable_tx(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM |
                                                                 RTE_ETH_TX_OFFLOAD_UDP_CKSUM);
    rx.offloads = RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_UDP_CKSUM;
    if (settings.vlan != 0) {
        rx.offloads |= RTE_ETH_RX_OFFLOAD_VLAN_STRIP | RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
    }
    rx.offloads &= info.rx_offload_capa;
    adapt_plan(plan, info);
    return plan;
}

void keep_kernels_mtu(DevicePlan& plan, unsigned mtu, const rte_eth_dev_info& info) {
    if (mtu > plan.mtu) { // The driver wants to know that it may chain what will never come.
        plan.configuration.rxmode.offloads |= info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER;
    }
    plan.configuration.rxmode.mtu = mtu;
    plan.mtu = static_cast<std::uint16_t>(std::clamp<unsigned>(mtu, mtu_min, plan.mtu));
}

} // namespace trunkline::nic::dpdk
