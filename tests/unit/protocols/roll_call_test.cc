#include "services/activemq_bridge/worker/roll_call.hh"

#include <gtest/gtest.h>

namespace trunkline::gateway::activemq_bridge {
namespace {

using namespace std::chrono_literals;

constexpr Time first_moment{1h};

TEST(RollCall, TheYoungerYieldsSharedTopicsWhileItHearsTheOlder) {
    RollCall older("west_gw", 1000, std::vector<std::uint64_t>{7, 8});
    RollCall younger("east_gw", 2000, std::vector<std::uint64_t>{9, 7});
    younger.hear(older.beacon(true), first_moment);
    EXPECT_FALSE(younger.claimed_at(1, first_moment));

    older.hear(younger.beacon(false), first_moment);
    younger.hear(older.beacon(false), first_moment);
    EXPECT_FALSE(older.claimed_at(0, first_moment));
    EXPECT_FALSE(younger.claimed_at(0, first_moment));
    EXPECT_EQ(younger.claimed_at(1, first_moment + 2s), first_moment);
    EXPECT_FALSE(younger.claimed_at(1, first_moment + 3s));
}

TEST(RollCall, ANewcomerIsAnsweredAtOnce) {
    RollCall older("west_gw", 1000, {});
    older.start(first_moment);
    EXPECT_TRUE(older.take_turn(first_moment + 1s));
    EXPECT_FALSE(older.take_turn(first_moment + 1100ms));
    older.hear(RollCall("east_gw", 2000, {}).beacon(true), first_moment + 1100ms);
    EXPECT_TRUE(older.take_turn(first_moment + 1100ms));
}

} // namespace
} // namespace trunkline::gateway::activemq_bridge
