#include "nic/dpdk/schedule.hh"

#include <gtest/gtest.h>

namespace trunkline::nic::dpdk {
namespace {

using namespace std::chrono_literals;

struct ScheduleTest : testing::Test {
    ScheduleTest() {
        schedule.add(first);
        schedule.add(second);
    }

    Scheduled first{1};
    Scheduled second{2};
    Schedule schedule;
    Time now;
};

TEST_F(ScheduleTest, FindsLanesAndRefusesASecondWithOneId) {
    Scheduled twin{1};
    EXPECT_FALSE(schedule.add(twin));
    EXPECT_EQ(schedule.find(1), &first);
    EXPECT_EQ(schedule.find(3), nullptr);
}

TEST_F(ScheduleTest, ALaneHasOnePlaceInLine) {
    schedule.line_up(first);
    schedule.line_up(second);
    schedule.line_up(first);
    EXPECT_EQ(schedule.first_in_line(), &first);
    schedule.end_turn();
    schedule.line_up(first);
    EXPECT_EQ(schedule.first_in_line(), &second);
}

TEST_F(ScheduleTest, DeadlinesFireOnceAndInOrder) {
    schedule.set_deadline(first, now + 1ms);
    schedule.set_deadline(second, now + 2ms);
    schedule.set_deadline(first, now + 3ms);
    EXPECT_EQ(schedule.next_deadline(), now + 2ms);
    EXPECT_EQ(schedule.take_due(now + 1ms), nullptr);
    EXPECT_EQ(schedule.take_due(now + 3ms), &second);
    EXPECT_EQ(schedule.take_due(now + 3ms), &first);
    EXPECT_EQ(schedule.next_deadline(), never);
}

TEST_F(ScheduleTest, ARemovedLaneIsNowhere) {
    schedule.line_up(first);
    schedule.set_deadline(first, now);
    schedule.remove(first);
    EXPECT_EQ(schedule.find(1), nullptr);
    EXPECT_FALSE(schedule.has_line());
    EXPECT_EQ(schedule.next_deadline(), never);
}

} // namespace
} // namespace trunkline::nic::dpdk
