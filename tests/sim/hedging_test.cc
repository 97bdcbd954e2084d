#include "ctrl/mesh/topology.hh"
#include "tests/sim/world.hh"

#include <gtest/gtest.h>

namespace trunkline::sim {
namespace {

/// West reaches east through north in 20 ms, or through south in 50.
class Diamond : public testing::Test {
protected:
    static constexpr Duration spare_rtt = 50ms;

    Diamond() {
        for (const char* region : {"west", "north", "south", "east"}) {
            world.add_site(region);
        }
    }

    void join() {
        near = &world.link(west(), north(), {.rtt = 10ms});
        far = &world.link(north(), east(), {.rtt = 10ms});
        spare = &world.link(west(), south(), {.rtt = spare_rtt / 2});
        far_spare = &world.link(south(), east(), {.rtt = spare_rtt / 2});
        sink = &world.subscribe(east());
        ASSERT_TRUE(world.run_until([&] { return world.is_converged(); }, 10s));
        world.run_for(2s);
    }

    /// The longest pause from the moment that the cable dies.
    Duration pause_after_losing(Cable& cable, const Traffic& traffic) {
        world.publish(west(), traffic);
        world.run_for(world.between(4s, 5s));
        EXPECT_EQ(west()->path_to(*east().gateway), "north east");
        sink->longest_pause = {};
        cable.is_dark = true;
        world.run_for(3s);
        EXPECT_EQ(west()->path_to(*east().gateway), "south east");
        return sink->longest_pause;
    }

    ctrl::Topology::Route route() {
        return ctrl::topology_of(west()->mesh(), world.now()).routes.at(0);
    }

    double share_copied() {
        std::uint64_t bytes = 0;
        for (const auto& shard : *west()->mesh().peers().all().at(east()->run()).traffic) {
            bytes += shard.copy_bytes.get();
        }
        return static_cast<double>(bytes) / static_cast<double>(sink->bytes());
    }

    void TearDown() override {
        EXPECT_TRUE(world.drain());
        world.run_for(1s);
        EXPECT_EQ(world.missing(*sink), 0U);
        EXPECT_EQ(sink->faults.size() + sink->gaps.size(), 0U);
    }

    Site& west() { return world.sites[0]; }
    Site& north() { return world.sites[1]; }
    Site& south() { return world.sites[2]; }
    Site& east() { return world.sites[3]; }

    World world;
    Cable* near = nullptr;
    Cable* far = nullptr;
    Cable* spare = nullptr;
    Cable* far_spare = nullptr;
    Sink* sink = nullptr;
};

/// Whether the far link dies, and the time between frames.
class DyingPath : public Diamond, public testing::WithParamInterface<std::tuple<bool, Duration>> {
protected:
    Duration pause() {
        join();
        const auto [is_far, spacing] = GetParam();
        return pause_after_losing(is_far ? *far : *near, {.spacing = spacing});
    }
};

INSTANTIATE_TEST_SUITE_P(NearAndFar, DyingPath,
                         testing::Combine(testing::Bool(), testing::Values(0ms, 2ms)));

TEST_P(DyingPath, PausesAFlowForLittleMoreThanTheSparesRoundTrip) {
    const Duration longest = pause();
    report("pause, ms", in_ms(longest));
    EXPECT_LT(longest, 100ms + spare_rtt);
    EXPECT_GT(route().copies_won, 0U);
}

TEST_F(Diamond, ATwinPausesOnlyForThePathsDifference) {
    west().config.net_twin_topics = {"other", "*"};
    join();
    const Duration longest = pause_after_losing(*far, {.spacing = 2ms});
    report("pause, ms", in_ms(longest));
    EXPECT_LT(longest, (spare_rtt - 20ms) / 2 + 20ms);
}

TEST_F(Diamond, OnlyTwinTopicsAreCopiedAndADeadSpareShows) {
    west().config.net_twin_topics = {"twin.>"};
    world.subscribe(east(), {.topic = "twin.a"});
    join();
    Source& plain = world.publish(west(), {.spacing = 5ms});
    world.run_for(2s);
    plain.stop();
    world.run_for(1s);
    EXPECT_EQ(route().copies_sent, 0U);
    const Source& twin = world.publish(west(), {.topic = "twin.a", .spacing = 5ms});
    world.run_for(2s);
    EXPECT_GE(route().copies_sent, twin.ledger().published_at.size() - 1);
    EXPECT_GT(route().copies_arrived, route().copies_sent - 15);
    EXPECT_EQ(route().copies_won, 0U);
    EXPECT_EQ(route().spare_answers, true);
    spare->is_dark = true;
    world.run_for(400ms);
    EXPECT_LT(route().copies_arrived, route().copies_sent - 20);
    world.run_for(1s);
    EXPECT_TRUE(route().spares.empty());
}

TEST_F(Diamond, ASlowSpareNeitherHoldsTwinsBackNorIsFlooded) {
    west().config.net_twin_topics = {"t"};
    join();
    far_spare->bits_per_s = 2e6;
    world.publish(west(), {});
    world.run_for(10s);
    EXPECT_GT(8e-6 * static_cast<double>(sink->bytes()) / 10, 75);
    EXPECT_LT(share_copied(), 0.04);
}

TEST_F(Diamond, HostsThatStallCostFewCopies) {
    join();
    world.publish(west(), {.spacing = 500us});
    for (int stall = 0; stall < 60; ++stall) {
        world.sites[world.pick(4)]->pause_until(world.now() + world.between(5ms, 150ms));
        world.run_for(world.between(200ms, 800ms));
    }
    report("copies, as a share of the bytes", share_copied());
    EXPECT_GT(share_copied(), 0);
    EXPECT_LT(share_copied(), 0.02);
}

TEST_F(Diamond, WithheldCreditStartsNoHedge) {
    join();
    sink->is_reading = false;
    world.publish(west(), {});
    world.run_for(8s);
    const std::uint64_t before = route().copies_sent;
    world.run_for(8s);
    EXPECT_EQ(route().copies_sent, before);
    sink->resume();
}

TEST_F(Diamond, ALinkThatIsMeteredCarriesNoHedge) {
    south().config.net_metered_links = {"east_gw"};
    join();
    EXPECT_TRUE(route().spares.empty());
    EXPECT_GT(pause_after_losing(*far, {.spacing = 2ms}), 400ms);
    EXPECT_EQ(route().copies_sent, 0U);
}

TEST_F(Diamond, HedgingCanBeSwitchedOff) {
    west().config.net_hedging = false;
    join();
    EXPECT_GT(pause_after_losing(*far, {.spacing = 2ms}), 400ms);
}

// The quickest path is west, north, south, east, and it cuts every other.
TEST_F(Diamond, ARouteThatCutsEverySpareGetsTwo) {
    world.link(west(), north(), {.rtt = 10ms});
    Cable& middle = world.link(north(), south(), {.rtt = 10ms});
    world.link(south(), east(), {.rtt = 10ms});
    world.link(west(), south(), {.rtt = 50ms});
    world.link(north(), east(), {.rtt = 50ms});
    sink = &world.subscribe(east());
    world.run_for(3s);
    world.publish(west(), {.spacing = 2ms});
    world.run_for(2s);
    EXPECT_EQ(west()->path_to(*east().gateway), "north south east");
    EXPECT_EQ(route().spares.size(), 2U);
    sink->longest_pause = {};
    middle.is_dark = true;
    world.crash(north(), false);
    world.run_for(3s);
    EXPECT_LT(sink->longest_pause, 160ms);
}

} // namespace
} // namespace trunkline::sim
