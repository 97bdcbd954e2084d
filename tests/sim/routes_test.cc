#include "tests/sim/world.hh"

#include <gtest/gtest.h>

#include <ranges>

namespace trunkline::sim {
namespace {

/// West and east have a link of their own, and one each to the global.
class Triangle : public testing::Test {
protected:
    void start(Duration direct_rtt, Duration via_rtt, bool is_direct_configured = true) {
        global = &world.add_site("global");
        west = &world.add_site("west");
        east = &world.add_site("east");
        direct = &(world.*(is_direct_configured ? &World::link : &World::lay))(*west, *east,
                                                                               {.rtt = direct_rtt});
        up = &world.link(*west, *global, {.rtt = via_rtt / 2});
        down = &world.link(*east, *global, {.rtt = via_rtt / 2});
        sink = &world.subscribe(*east);
        world.run_for(3s);
    }

    std::string path() const { return (*west)->path_to(*east->gateway); }
    bool moves_to(const std::string& wanted, Duration limit) {
        return world.run_until([&] { return path() == wanted; }, limit);
    }
    bool is_heeded(Site& site, ctrl::Leaving leaving) {
        ctrl::Departures& departures = site->mesh().departures();
        departures.announce(leaving, world.now());
        return world.run_until([&] { return departures.unconfirmed().empty(); }, 3s);
    }
    std::uint64_t changes() const {
        return (*west)->mesh().peers().all().at((*east)->run()).path_changes;
    }

    void TearDown() override {
        EXPECT_TRUE(world.drain());
        world.run_for(1s);
        EXPECT_EQ(world.missing(*sink), 0U);
        EXPECT_EQ(sink->faults.size() + sink->gaps.size(), 0U);
    }

    World world;
    Site* global = nullptr;
    Site* west = nullptr;
    Site* east = nullptr;
    Cable* direct = nullptr;
    Cable* up = nullptr;
    Cable* down = nullptr;
    Sink* sink = nullptr;
};

TEST_F(Triangle, FramesFollowTheDelaysWithinThreeSeconds) {
    start(300ms, 30ms);
    world.publish(*west, {.spacing = 2ms});
    for (int swaps = 0; swaps < 3; ++swaps) {
        EXPECT_EQ(path(), "global east");
        world.run_for(5s);
        direct->rtt = 30ms;
        up->rtt = down->rtt = 150ms;
        EXPECT_TRUE(moves_to("east", 3s));
        world.run_for(5s);
        direct->rtt = 300ms;
        up->rtt = down->rtt = 15ms;
        EXPECT_TRUE(moves_to("global east", 3s));
    }
}

TEST_F(Triangle, ABusyPathThatTurnsSlowIsLeftThoughNoOtherHasChanged) {
    start(20ms, 60ms);
    world.publish(*west, {});
    world.run_for(5s);
    direct->rtt = 120ms;
    EXPECT_TRUE(moves_to("global east", 4s));
}

TEST_F(Triangle, NeitherAWobbleNorSaturationMovesARoute) {
    start(30ms, 32ms);
    const std::uint64_t before = changes();
    for (int i = 0; i < 10; ++i) {
        direct->rtt = i % 2 == 0 ? 35ms : 25ms;
        world.run_for(2s);
    }
    for (Cable* cable : {direct, up, down}) {
        cable->bits_per_s = 20e6;
        cable->queue_max = 200ms;
    }
    world.publish(*west, {});
    world.run_for(40s);
    EXPECT_EQ(changes(), before);
    EXPECT_GT(static_cast<double>(sink->by_ledger[0].bytes) * 8 / 40, 0.85 * 20e6);
}

TEST_F(Triangle, OnceADrainingRelayIsHeededItCarriesNothing) {
    start(300ms, 30ms);
    world.publish(*west, {.spacing = 2ms});
    world.run_for(1s);
    EXPECT_EQ(path(), "global east");
    ASSERT_TRUE(is_heeded(*global, ctrl::Leaving::draining));
    EXPECT_EQ(path(), "east");
    EXPECT_EQ((*east)->path_to(*west->gateway), "west");
    EXPECT_EQ((*west)->path_to(*global->gateway), "global");
    world.crash(*global, false);
    world.run_for(2s);
    // Three trips over the direct link, and no wait for the relay's silence to be noticed.
    EXPECT_LT(sink->longest_pause, 450ms);
}

TEST_F(Triangle, ADrainingRelayGoesOnWhereThereIsNoOtherPath) {
    start(300ms, 30ms, false);
    world.publish(*west, {.spacing = 2ms});
    ASSERT_TRUE(is_heeded(*global, ctrl::Leaving::closing));
    world.run_for(2s);
    EXPECT_EQ(path(), "global east");
    EXPECT_LT(sink->longest_pause, 100ms);
}

TEST_F(Triangle, ADrainingRelayIsLeftHopByHopToo) {
    world.config.net_source_routing = false;
    start(300ms, 30ms);
    ASSERT_TRUE(is_heeded(*global, ctrl::Leaving::draining));
    EXPECT_EQ(path(), "east");
}

TEST_F(Triangle, AClosingGatewayIsHeededOnceNothingIsHeldForIt) {
    start(300ms, 30ms);
    world.subscribe(*global);
    up->bits_per_s = 20e6;
    world.publish(*west, {});
    world.run_for(1s);
    ASSERT_TRUE((*west)->pipeline(0).holds_frames_for((*global)->run()));
    ASSERT_TRUE(is_heeded(*global, ctrl::Leaving::closing));
    EXPECT_FALSE((*west)->pipeline(0).holds_frames_for((*global)->run()));
}

TEST_F(Triangle, ALinkWhoseLanesAreDeadCarriesNoData) {
    start(10ms, 60ms);
    world.publish(*west, {.spacing = 2ms});
    world.run_for(1s);
    direct->drops_lanes = true;
    world.run_for(10s);
    EXPECT_EQ(path(), "global east");
    EXPECT_TRUE((*west)->is_linked_to(*east->gateway));
    EXPECT_LT(sink->longest_pause, 1s);
    direct->drops_lanes = false;
    EXPECT_TRUE(moves_to("east", 12s));
}

TEST_F(Triangle, ALossyLinkLosesToACleanOneThatIsALittleSlower) {
    start(20ms, 35ms);
    world.publish(*west, {.spacing = 10ms});
    EXPECT_EQ(path(), "east");
    direct->loss = 0.08;
    EXPECT_TRUE(moves_to("global east", 30s));
}

TEST_F(Triangle, WithoutCostRoutingThePathHasTheFewestHops) {
    world.config.net_cost_routing = false;
    start(300ms, 30ms);
    world.publish(*west, {.spacing = 2ms});
    EXPECT_EQ(path(), "east");
    direct->is_dark = true;
    EXPECT_TRUE(moves_to("global east", 3s));
    direct->is_dark = false;
    EXPECT_TRUE(moves_to("east", 10s));
}

TEST_F(Triangle, ABackupLinkIsUsedOnlyWhenNothingElseIs) {
    global = &world.add_site("global");
    west = &world.add_site("west");
    east = &world.add_site("east");
    east->config.net_backup_links = {"west_gw"};
    world.link(*west, *east, {.rtt = 5ms});
    up = &world.link(*west, *global, {.rtt = 50ms});
    world.link(*east, *global, {.rtt = 50ms});
    sink = &world.subscribe(*east);
    world.run_for(3s);
    world.publish(*west, {.spacing = 2ms});
    EXPECT_EQ(path(), "global east");
    up->is_dark = true;
    EXPECT_TRUE(moves_to("east", 1s));
}

TEST_F(Triangle, AFasterLinkIsInferredAndGivenUpWhenItStopsWinning) {
    world.config.net_infer_connections = true;
    start(16ms, 44ms, false);
    world.publish(*west, {.spacing = 5ms});
    EXPECT_TRUE(moves_to("east", 8s));
    direct->rtt = 200ms;
    EXPECT_TRUE(world.run_until([&] { return !(*west)->is_linked_to(*east->gateway); }, 70s));
}

TEST_F(Triangle, AnInferredLinkGoesWhenAReloadSwitchesInferenceOff) {
    world.config.net_infer_connections = true;
    start(16ms, 44ms, false);
    world.publish(*west, {.spacing = 5ms});
    EXPECT_TRUE(moves_to("east", 8s));
    east->config.net_infer_connections = false;
    (*east)->mesh().reconfigure(world.now());
    world.run_for(10s);
    EXPECT_EQ(path(), "global east");
}

TEST_F(Triangle, ALinkThatDoesNotWinByTheMarginIsRejectedAndTriedEverMoreRarely) {
    world.config.net_infer_connections = true;
    start(38ms, 44ms, false);
    world.run_for(10min);
    EXPECT_EQ(changes(), 0U);
    EXPECT_GE((*west)->mesh().inference().attempts(), 2U);
    EXPECT_LE((*west)->mesh().inference().attempts(), 5U);
}

TEST(Inference, DoesNotGrowIntoAFullMesh) {
    World world;
    world.config.net_infer_connections = true;
    world.config.net_infer_links_max = 2;
    Site& global = world.add_site("global");
    for (int i = 0; i < 10; ++i) {
        Site& site = world.add_site("r" + std::to_string(i));
        world.link(site, global, {.rtt = 100ms});
        for (int earlier = 1; earlier <= i; ++earlier) {
            world.lay(site, world.sites[earlier], {.rtt = 10ms});
        }
    }
    world.run_for(2min);
    std::size_t inferred_ends = 0;
    for (Site& site : world.sites | std::views::drop(1)) {
        inferred_ends += site->mesh().edges().all().size() - 1;
        EXPECT_LE(site->mesh().edges().all().size(), 3U);
    }
    EXPECT_GE(inferred_ends, 16U);
}

/// A ring with a chord from each site, and the delays between all pairs by Floyd and Warshall.
class RandomMesh {
public:
    explicit RandomMesh(std::size_t count) : direct_ms(count, std::vector(count, 1e9)) {
        world.config.worker_memory_bytes = 2 * mib;
        world.config.net_route_hysteresis_ms = 0;
        for (std::size_t i = 0; i < count; ++i) {
            world.add_site("r" + std::to_string(i));
            direct_ms[i][i] = 0;
        }
        for (std::size_t a = 0; a < count; ++a) {
            connect(a, (a + 1) % count);
            connect(a, world.network().random()() % count);
        }
        best_ms = direct_ms;
        for (std::size_t via = 0; via < count; ++via) {
            for (auto& from : best_ms) {
                for (std::size_t to = 0; to < count; ++to) {
                    from[to] = std::min(from[to], from[via] + best_ms[via][to]);
                }
            }
        }
    }

    /// By the cables' real delays.
    std::size_t wrong_paths() const {
        std::size_t wrong = 0;
        for (std::size_t from = 0; from < best_ms.size(); ++from) {
            for (std::size_t to = 0; to < best_ms.size(); ++to) {
                std::istringstream path(world.sites[from]->path_to(*world.sites[to].gateway));
                double total_ms = 0;
                std::size_t at = from;
                for (std::string hop; path >> hop;) {
                    const std::size_t next = std::stoul(hop.substr(1));
                    total_ms += direct_ms[std::exchange(at, next)][next];
                }
                wrong += at != to || total_ms != best_ms[from][to] ? 1 : 0;
            }
        }
        return wrong;
    }

    World world;
    std::vector<std::vector<double>> direct_ms;
    std::vector<std::vector<double>> best_ms;

private:
    // Steps of 10 ms, so that the time which gateways take to answer cannot decide between paths.
    void connect(std::size_t a, std::size_t b) {
        if (direct_ms[a][b] > 1e3) {
            const Duration rtt = 10ms * (1 + world.network().random()() % 12);
            direct_ms[a][b] = direct_ms[b][a] = in_ms(rtt);
            world.link(world.sites[a], world.sites[b], {.rtt = rtt, .bits_per_s = 1e9});
        }
    }
};

class Convergence : public testing::TestWithParam<std::size_t> {};

TEST_P(Convergence, EveryPathIsTheOneThatAllPairsGives) {
    RandomMesh mesh(GetParam());
    int seconds = 0;
    for (; seconds < 10 && (seconds == 0 || mesh.wrong_paths() > 0); ++seconds) {
        mesh.world.run_for(1s);
    }
    EXPECT_EQ(mesh.wrong_paths(), 0U);
    report("seconds to converge", seconds);
    mesh.world.run_for(mesh.world.config.net_route_advertise_interval);
    EXPECT_EQ(mesh.wrong_paths(), 0U);
}

INSTANTIATE_TEST_SUITE_P(Gateways, Convergence, testing::Values(20, 200));

TEST(LongChain, GoesHopByHopBeyondSixteenWaypoints) {
    World world;
    for (int i = 0; i < 20; ++i) {
        world.add_site("r" + std::to_string(i));
        if (i > 0) {
            world.link(world.sites[i], world.sites[i - 1], {.rtt = 2ms});
        }
    }
    world.run_for(2s);
    const Sink& last_with_waypoints = world.subscribe(world.sites[17]);
    const Sink& farthest = world.subscribe(world.sites[19]);
    ASSERT_TRUE(world.run_until([&] { return world.is_converged(); }, 5s));
    world.publish(world.sites[0], {.spacing = 5ms});
    world.run_for(1s);
    ASSERT_TRUE(world.drain());
    EXPECT_GT(farthest.by_ledger.at(0).count, 150U);
    EXPECT_EQ(world.missing(last_with_waypoints) + world.missing(farthest), 0U);
}

} // namespace
} // namespace trunkline::sim
