#include "nic/dpdk/neighbours.hh"

#include <gtest/gtest.h>

namespace trunkline::nic::dpdk {
namespace {

constexpr IpAddress router = IpAddress::from_ipv4(0x0a00'0002);
constexpr Mac mac{2, 0, 0, 0, 0, 2};
constexpr Mac new_mac{2, 0, 0, 0, 0, 3};

struct NeighboursTest : testing::Test {
    void hear_reply(const IpAddress& from) { table.learn({mac, from, true, false}, now); }
    void hear_announcement() { table.learn({new_mac, router, false, true}, now); }

    Neighbours table;
    Time now;
};

TEST_F(NeighboursTest, AsksOncePerIntervalUntilAnswered) {
    EXPECT_TRUE(table.resolve(router, now).should_ask);
    EXPECT_FALSE(table.resolve(router, now).should_ask);
    now += Neighbours::ask_interval;
    EXPECT_TRUE(table.resolve(router, now).should_ask);
    EXPECT_EQ(table.resolve(router, now).mac, std::nullopt);

    hear_reply(router);
    now += Neighbours::ask_interval;
    const auto answer = table.resolve(router, now);
    EXPECT_EQ(answer.mac, mac);
    EXPECT_FALSE(answer.should_ask);
}

TEST_F(NeighboursTest, UsesAnAgedAddressWhileItAsksAndThenForgetsIt) {
    hear_reply(router);
    now += Neighbours::fresh_for;
    for (unsigned ask = 0; ask < Neighbours::asks_max; ++ask, now += Neighbours::ask_interval) {
        const auto answer = table.resolve(router, now);
        EXPECT_EQ(answer.mac, mac);
        EXPECT_TRUE(answer.should_ask);
    }
    EXPECT_EQ(table.resolve(router, now).mac, std::nullopt);
}

TEST_F(NeighboursTest, AnAnnouncementUpdatesButDoesNotAdd) {
    hear_announcement();
    EXPECT_EQ(table.resolve(router, now).mac, std::nullopt);
    hear_reply(router);
    hear_announcement();
    EXPECT_EQ(table.resolve(router, now).mac, new_mac);
}

TEST_F(NeighboursTest, AFloodOfStrangersDoesNotEvictANeighbourInUse) {
    hear_reply(router);
    table.resolve(router, now);
    for (std::uint32_t stranger = 1; stranger < 20 * Neighbours::capacity; ++stranger) {
        now += std::chrono::microseconds(1);
        hear_reply(IpAddress::from_ipv4(router.to_ipv4() + stranger));
    }
    EXPECT_EQ(table.resolve(router, now).mac, mac);
    EXPECT_EQ(table.resolve(IpAddress::from_ipv4(router.to_ipv4() + 1), now).mac, std::nullopt);
}

} // namespace
} // namespace trunkline::nic::dpdk
