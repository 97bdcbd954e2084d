#include "nic/dpdk/device_name.hh"
#include "nic/dpdk/settings.hh"
#include "tests/unit/dpdk/addresses.hh"

#include <gmock/gmock.h>

namespace trunkline::nic::dpdk {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

template <typename Edit>
std::string error_after(Edit edit) {
    Settings settings{.device = "net_memif0", .ip = ip_of("10.0.0.1")};
    edit(settings);
    try {
        validate({&settings, 1});
        return "none";
    } catch (const std::runtime_error& error) {
        return error.what();
    }
}

std::string error_for_device(const char* device) {
    return error_after([&](Settings& settings) { settings.device = device; });
}

TEST(DeviceNameTest, TellsKindsApart) {
    EXPECT_EQ(DeviceName("0000:3B:00.1").kind(), DeviceKind::pci);
    EXPECT_EQ(DeviceName("3b:00.1,rx_vec_en=1").kind(), DeviceKind::pci);
    EXPECT_EQ(DeviceName("3B:00.1,a=b").text(), "0000:3b:00.1,a=b");
    EXPECT_EQ(DeviceName("000D3A6E-4548-000d-3a6e-4548000d3a6e").kind(), DeviceKind::vmbus);
    EXPECT_EQ(DeviceName("net_memif0").kind(), DeviceKind::memif);
    EXPECT_EQ(DeviceName("net_af_xdp0,iface=a").kind(), DeviceKind::af_xdp);
    EXPECT_EQ(DeviceName("net_af_packet0,iface=a").kind(), DeviceKind::af_packet);
    EXPECT_EQ(DeviceName("net_tap0").kind(), DeviceKind::other_virtual);
}

TEST(DeviceNameTest, IgnoresSpacesAndAStrayComma) {
    const DeviceName device(" net_memif0, role = server ,socket=/run/a b=c.sock, ");
    EXPECT_EQ(device.text(), "net_memif0,role=server,socket=/run/a b=c.sock");
    EXPECT_EQ(device.option("role"), "server");
    EXPECT_EQ(device.option("id"), std::nullopt);
}

TEST(SettingsTest, ABadDeviceIsExplained) {
    EXPECT_THAT(error_for_device(""), StartsWith("dpdk_device"));
    EXPECT_THAT(error_for_device("eth1"), HasSubstr("net_af_xdp0,iface="));
    EXPECT_THAT(error_for_device("net_af_packet0"), HasSubstr("iface=eth1"));
    EXPECT_THAT(error_for_device("net_af_xdp0,iface=a,busy_budget=0"), HasSubstr("blocks"));
    EXPECT_THAT(error_for_device("net_memif0,sockets=/a"), HasSubstr("'sockets'"));
    EXPECT_THAT(error_for_device("net_memif0,role=listener"), HasSubstr("server or client"));
    EXPECT_THAT(error_for_device("net_memif0,id=1,id=2"), HasSubstr("twice"));
}

TEST(SettingsTest, ABadValueNamesItsKey) {
    EXPECT_EQ(error_after([](auto& s) { s.router_ip = ip_of("10.0.0.254"); }), "none");
    EXPECT_THAT(error_after([](auto& s) { s.ip = {}; }), StartsWith("dpdk_address"));
    EXPECT_THAT(error_after([](auto& s) { s.ip = ip_of("10.0.0.255"); }),
                StartsWith("dpdk_address"));
    EXPECT_THAT(error_after([](auto& s) { s.prefix_length = 99; }), StartsWith("dpdk_address"));
    EXPECT_THAT(error_after([](auto& s) { s.router_ip = s.ip; }), StartsWith("dpdk_router"));
    EXPECT_THAT(error_after([](auto& s) { s.router_ip = ip_of("11.0.0.1"); }),
                StartsWith("dpdk_router"));
    EXPECT_THAT(error_after([](auto& s) { s.udp_port = 0; }), StartsWith("dpdk_udp_port"));
    EXPECT_THAT(error_after([](auto& s) { s.vlan = 4095; }), StartsWith("dpdk_vlan"));
    EXPECT_THAT(error_after([](auto& s) { s.mtu = 9001; }), StartsWith("dpdk_mtu"));
    EXPECT_THAT(error_after([](auto& s) { s.window_bytes_max = 1; }), StartsWith("dpdk_window"));
}

} // namespace
} // namespace trunkline::nic::dpdk
