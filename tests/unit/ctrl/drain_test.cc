#include "gateway/lifecycle/drain.hh"

#include <gtest/gtest.h>

namespace trunkline::gateway {
namespace {

using namespace std::chrono_literals;

TEST(Drain, AGatewayThatCarriesNothingWaitsForNoOther) {
    Drain drain(10s, Time{});
    Drain::Remains remains;
    remains.unconfirmed.add("far_gw");
    EXPECT_EQ(drain.advance(remains, Time{}), std::nullopt);
    remains.frames.emplace(Drain::Frames{});
    EXPECT_EQ(drain.advance(remains, Time{}), "");
    EXPECT_EQ(drain.stage(), Drain::Stage::over);
}

TEST(Drain, EachStageGetsItsShareAndSaysWhatItGaveUp) {
    Drain drain(10s, Time{});
    Drain::Remains remains{.connections = {{2, "tunnelled connections to end"}},
                           .frames = Drain::Frames{.are_arriving = true, .are_held = true}};
    remains.unconfirmed.add("far_gw");
    remains.frames->held_for.add("near_gw");
    for (const char* name : {"a", "b", "c", "d", "e", "f", "g"}) {
        remains.clients.add(name);
    }
    const std::vector<std::pair<Duration, std::string>> ends{
        {2s, "gateways to route round this one: far_gw"},
        {5s, "clients to leave: a, b, c, d, e and 2 more"},
        {7s, "slow subscribers to make room for what has arrived"},
        {9s, "clients to leave: a, b, c, d, e and 2 more; tunnelled connections to end: 2"},
        {10s, "frames to be acknowledged by near_gw; gateways to send their last frames: far_gw"}};
    for (const auto& [at, given_up] : ends) {
        EXPECT_EQ(drain.advance(remains, Time{at - 1ms}), std::nullopt);
        EXPECT_EQ(drain.advance(remains, Time{at}), given_up);
    }
    EXPECT_EQ(drain.stage(), Drain::Stage::over);
}

TEST(Drain, AStuckWorkerDoesNotHoldItPastTheDeadline) {
    Drain drain(10s, Time{});
    while (drain.stage() != Drain::Stage::over) {
        ASSERT_LE(drain.stage_deadline(), Time{10s});
        ASSERT_EQ(drain.advance({}, drain.stage_deadline()), "the workers to answer");
    }
}

} // namespace
} // namespace trunkline::gateway
