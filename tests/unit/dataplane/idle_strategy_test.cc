#include "dataplane/runtime/idle_strategy.hh"

#include <gtest/gtest.h>

namespace trunkline::dataplane {
namespace {

using namespace std::chrono_literals;

/// Works for a moment, then polls every microsecond. Returns how long it stays awake.
Duration time_awake(IdleStrategy& strategy, Time now, Duration work, bool has_frames) {
    strategy.note_work(work, now);
    Duration awake{};
    while (strategy.choose(1us, now + awake, has_frames ? now : Time{}) !=
           IdleStrategy::Choice::sleep) {
        awake += 1us;
    }
    return awake;
}

TEST(IdleStrategy, StaysAwakeBetweenTheFramesOfAStreamButNotAfterAnEcho) {
    IdleStrategy strategy;
    EXPECT_EQ(time_awake(strategy, Time(1h), 2us, false), 10us);
    EXPECT_EQ(time_awake(strategy, Time(2h), 2us, true), 500us);
}

TEST(IdleStrategy, EarnsHalfItsWorkUpToALimit) {
    IdleStrategy strategy;
    EXPECT_EQ(
        std::chrono::round<std::chrono::milliseconds>(time_awake(strategy, Time(1h), 8ms, false)),
        4ms);
    EXPECT_EQ(
        std::chrono::round<std::chrono::milliseconds>(time_awake(strategy, Time(2h), 1s, false)),
        20ms);
}

TEST(IdleStrategy, SleepsRatherThanQueueBehindAHogButForgivesOneLoss) {
    IdleStrategy strategy;
    Time now(1h);
    strategy.note_yield(4ms, now);
    EXPECT_EQ(time_awake(strategy, now, 2us, true), 500us);
    for (int slice = 0; slice < 20; ++slice) {
        strategy.note_yield(4ms, now += 4ms);
    }
    EXPECT_EQ(time_awake(strategy, now, 2us, true), 10us);
    EXPECT_EQ(time_awake(strategy, now + 300ms, 2us, true), 500us);
}

} // namespace
} // namespace trunkline::dataplane
