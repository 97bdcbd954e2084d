#include "nic/dpdk/device_plan.hh"
#include "tests/unit/dpdk/addresses.hh"

#include <gtest/gtest.h>

namespace trunkline::nic::dpdk {
namespace {

struct DevicePlanTest : testing::Test {
    DevicePlanTest() {
        info.max_rx_queues = info.max_tx_queues = 4;
        info.max_mtu = UINT16_MAX;
        info.max_rx_pktlen = 9728;
    }

    DevicePlan plan(unsigned workers, const char* device = "0000:3b:00.0") const {
        return plan_device(settings, DeviceName(device), workers, info);
    }

    Settings settings{.ip = ip_of("10.0.0.1")};
    rte_eth_dev_info info{};
};

TEST_F(DevicePlanTest, UsesWhatACapableNicOffers) {
    info.rx_offload_capa = info.tx_offload_capa = info.flow_type_rss_offloads = UINT64_MAX;
    settings.vlan = 7;
    settings.mtu = 9000;
    const DevicePlan planned = plan(3);
    const rte_eth_conf& configuration = planned.configuration;
    EXPECT_TRUE(planned.offloads_checksums);
    EXPECT_EQ(configuration.rxmode.mtu, 9000U);
    EXPECT_EQ(configuration.rxmode.mq_mode, RTE_ETH_MQ_RX_RSS);
    EXPECT_TRUE(configuration.rx_adv_conf.rss_conf.rss_hf & RTE_ETH_RSS_NONFRAG_IPV4_UDP);
    EXPECT_TRUE(configuration.txmode.offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE);
    EXPECT_FALSE(configuration.rxmode.offloads & RTE_ETH_RX_OFFLOAD_SCATTER);
}

TEST_F(DevicePlanTest, AsksAPlainDeviceForNothing) {
    info.tx_offload_capa = RTE_ETH_TX_OFFLOAD_UDP_CKSUM; // Without IPv4's.
    settings.vlan = 7;
    const DevicePlan planned = plan(3);
    EXPECT_FALSE(planned.offloads_checksums);
    EXPECT_EQ(planned.configuration.rxmode.offloads | planned.configuration.txmode.offloads, 0U);
    EXPECT_EQ(planned.configuration.rxmode.mq_mode, RTE_ETH_MQ_RX_NONE);
}

TEST_F(DevicePlanTest, GivesEachWorkerAQueueWhileTheyLast) {
    EXPECT_EQ(plan(3).queues, 3);
    EXPECT_EQ(plan(6).queues, 4);
    EXPECT_EQ(plan(3, "net_memif0").queues, 1);
    settings.queues = 2;
    EXPECT_EQ(plan(3, "net_memif0").queues, 2);
    EXPECT_THROW(plan(1), std::runtime_error);
}

TEST_F(DevicePlanTest, BelievesTheLargestFrameOfAnyDeviceButMemif) {
    info.max_rx_pktlen = 1518;
    settings.mtu = 9000;
    EXPECT_THROW(plan(1), std::runtime_error);
    EXPECT_EQ(plan(1, "net_memif0").configuration.rxmode.mtu, 1500U);
}

TEST_F(DevicePlanTest, TakesTheSmallerMtuOfGve) {
    info.max_mtu = 1460;
    info.max_rx_pktlen = 1474;
    EXPECT_EQ(plan(1).mtu, 1460);
    EXPECT_EQ(plan(1).configuration.rxmode.mtu, 1460U);
    settings.mtu = 1501;
    EXPECT_THROW(plan(1), std::runtime_error);
}

TEST_F(DevicePlanTest, AsksOnlyEnaForLinkEvents) {
    const std::uint32_t flags = RTE_ETH_DEV_INTR_LSC | RTE_ETH_DEV_INTR_RMV;
    info.dev_flags = &flags;
    info.driver_name = "mlx5_pci";
    EXPECT_TRUE(plan(1).configuration.intr_conf.rmv && !plan(1).configuration.intr_conf.lsc);
    info.driver_name = "net_ena";
    EXPECT_TRUE(plan(1).configuration.intr_conf.lsc);
}

TEST_F(DevicePlanTest, LeavesTheKernelItsMtuOnASharedNic) {
    info.rx_offload_capa = RTE_ETH_RX_OFFLOAD_SCATTER;
    for (const auto& [own, kernels] : {std::pair{1500, 9000U}, {9000, 1500U}}) {
        settings.mtu = own;
        DevicePlan planned = plan(1);
        keep_kernels_mtu(planned, kernels, info);
        EXPECT_EQ(planned.configuration.rxmode.mtu, kernels);
        EXPECT_EQ(planned.mtu, 1500);
        EXPECT_EQ(planned.configuration.rxmode.offloads != 0, kernels == 9000);
    }
}

TEST_F(DevicePlanTest, SpreadsIpv6AndSumsItInSoftware) {
    info.tx_offload_capa = info.flow_type_rss_offloads = UINT64_MAX;
    settings.ip = ip_of("2001:db8::1");
    EXPECT_TRUE(plan(2).configuration.rx_adv_conf.rss_conf.rss_hf & RTE_ETH_RSS_NONFRAG_IPV6_UDP);
    EXPECT_FALSE(plan(2).offloads_checksums);
}

TEST_F(DevicePlanTest, RefusesToLeaveAKernelQueueUnread) {
    EXPECT_THROW(plan(3, "net_af_xdp0,iface=a,queue_count=4"), std::runtime_error);
}

} // namespace
} // namespace trunkline::nic::dpdk
