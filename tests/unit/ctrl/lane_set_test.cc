#include "ctrl/link/lane_set.hh"

#include <gtest/gtest.h>

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

class Lanes : public testing::Test {
protected:
    /// Dials what is due. A lane comes up if its transport works, and ends when it is closed.
    std::string step(Duration wait, bool dpdk_works) {
        now += wait;
        for (const LaneSet::Closure& closure : set.plan_closures(now, 1s)) {
            set.on_ended(closure.task, now);
        }
        std::string dialled;
        for (const std::uint64_t serial : set.plan_dials(now)) {
            const Transport transport = set.lanes().at(serial).transport;
            dialled += name_of(transport).front();
            set.on_started(serial, {serial, 0}, now);
            if (transport == Transport::uring || dpdk_works) {
                set.on_up(serial);
            }
        }
        return dialled;
    }

    Time now{1h};
    LaneSet set{3, 5, true, 5s, 1};
};

TEST_F(Lanes, FallBackTogetherAndReturnAfterOneTrial) {
    EXPECT_EQ(step(0s, false), "ddd");
    EXPECT_TRUE(set.table().empty());
    EXPECT_EQ(step(1100ms, false), "uuu");
    EXPECT_EQ(step(1s, false), "d");
    EXPECT_EQ(step(1100ms, false), "");
    EXPECT_EQ(step(1s, true), "d");
    EXPECT_TRUE(set.is_complete());
    EXPECT_EQ(step(0s, true), "dd");
    EXPECT_EQ(step(1h, true), "");
    EXPECT_EQ(set.lanes().size(), 3U);
    EXPECT_FALSE(set.has_dpdk_failed());
}

TEST_F(Lanes, AMissingLaneBorrowsAnotherAndTheRestStayPut) {
    step(0s, true);
    const auto before = set.table();
    set.on_ended(before[1].id, now);
    const auto after = set.table();
    EXPECT_FALSE(set.is_complete());
    EXPECT_TRUE(after[0] == before[0] && after[2] == before[2]);
    EXPECT_TRUE(after[1] == before[0] || after[1] == before[2]);
}

TEST_F(Lanes, SparesComeAndGoWithinBoundsAndTheBaseStaysPut) {
    step(0s, true);
    const auto base = set.table();
    set.want(9);
    EXPECT_EQ(step(0s, true), "dd");
    EXPECT_EQ(set.table().size(), 5U);
    set.want(0);
    EXPECT_EQ(step(0s, true), "");
    EXPECT_EQ(set.table(), base);
}

TEST_F(Lanes, ADiallerCannotOpenThemWithoutBound) {
    EXPECT_FALSE(set.accept(1, 5, Transport::uring));
    int accepted = 0;
    for (std::uint64_t serial = 1; serial < 100; ++serial) {
        accepted += set.accept(serial, 0, Transport::uring) ? 1 : 0;
    }
    EXPECT_EQ(accepted, 4);
}

TEST(LaneSetWithAPortThatIsDown, LeavesItsLanesOnUring) {
    LaneSet set(1, 1, true, std::chrono::seconds(5), 1);
    const Time later = Time{} + std::chrono::minutes(1);
    const std::uint64_t failed = set.plan_dials(Time{}).at(0);
    set.on_started(failed, {}, Time{});
    set.on_ended(failed, Time{});
    const std::uint64_t kept = set.plan_dials(later, false).at(0);
    set.on_started(kept, {}, later);
    set.on_up(kept);
    EXPECT_EQ(set.serving(0)->transport, Transport::uring);
    EXPECT_TRUE(set.plan_dials(later, false).empty());
    EXPECT_EQ(set.lanes().at(set.plan_dials(later, true).at(0)).transport, Transport::dpdk);
}

} // namespace
} // namespace trunkline::ctrl
