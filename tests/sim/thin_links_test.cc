#include "tests/sim/world.hh"

#include <gtest/gtest.h>

namespace trunkline::sim {
namespace {

std::uint64_t bytes_on(const Cable& cable) {
    const auto& [forth, back] = cable.directions;
    return forth.lane_bytes + forth.control_bytes + back.lane_bytes + back.control_bytes;
}

double bytes_per_s_on(World& world, const Cable& cable, Duration period) {
    const std::uint64_t before = bytes_on(cable);
    world.run_for(period);
    return static_cast<double>(bytes_on(cable) - before) / Seconds(period).count();
}

/// A ship on a link of its own to the shore, behind which is the global.
class Ship : public testing::Test {
protected:
    Ship() {
        world.config.dataplane_shards = 4;
        for (const char* region : {"ship", "shore", "global"}) {
            world.add_site(region);
        }
        world.link(shore(), global(), {});
    }

    void join(const Cable& cable) {
        uplink = &world.link(ship(), shore(), cable);
        ASSERT_TRUE(world.run_until([&] { return world.is_converged(); }, 60s));
        world.run_for(10s);
    }

    const ctrl::Edges::Edge& edge() { return *ship()->mesh().edges().find(shore()->run()); }

    bool is_down() {
        return ship()->path_to(*shore().gateway).empty() ||
               shore()->path_to(*ship().gateway).empty();
    }

    /// The age of the frames that came after `since`, at the most.
    Duration oldest(const Sink& sink, Time since) const {
        Duration age{};
        for (const auto& [ledger, receipts] : sink.by_ledger) {
            for (std::size_t n = 0; n < receipts.has.size(); ++n) {
                if (receipts.has[n] && receipts.at[n] > since) {
                    age = std::max(age, receipts.at[n] - world.ledgers[ledger].published_at[n]);
                }
            }
        }
        return age;
    }

    Site& ship() { return world.sites[0]; }
    Site& shore() { return world.sites[1]; }
    Site& global() { return world.sites[2]; }

    World world;
    Cable* uplink = nullptr;
};

TEST_F(Ship, AnIdleLinkRestsAndWakesWithTheFirstFrame) {
    const Sink& sink = world.subscribe(shore());
    join({.rtt = 40ms});
    const std::uint64_t before = edge().echoes;
    world.run_for(60s);
    EXPECT_TRUE(edge().is_resting);
    EXPECT_LE(edge().echoes - before, 11U);
    world.publish(ship(), {.spacing = 1s});
    world.run_for(200ms);
    EXPECT_FALSE(edge().is_resting);
    EXPECT_LT(world.longest_delay(sink), 25ms);
}

TEST_F(Ship, ARestingLinkStillFollowsItsDelayAndShowsItsDeath) {
    join({.rtt = 40ms});
    uplink->rtt = 120ms;
    EXPECT_TRUE(world.run_until([&] { return edge().metrics.latency.rtt_ms() > 110; }, 15s));
    world.run_for(20s);
    ASSERT_TRUE(edge().is_resting);
    uplink->is_dark = true;
    EXPECT_TRUE(world.run_until([&] { return global()->path_to(*ship().gateway).empty(); }, 6s));
}

TEST_F(Ship, AMeteredLinkHasOneLaneAndCompressesWhatGains) {
    shore().config.net_metered_links = {"ship_gw"};
    const Sink& sink = world.subscribe(global());
    join({.rtt = 600ms, .bits_per_s = 1e6, .queue_max = 600ms});
    EXPECT_EQ(edge().lanes.size(), 1U);
    const std::uint64_t before = bytes_on(*uplink);
    world.publish(ship(), {.sizes = {20, 20'000, 600'000}, .spacing = 500ms});
    world.run_for(15s);
    ASSERT_TRUE(world.drain());
    EXPECT_EQ(world.missing(sink) + sink.faults.size(), 0U);
    EXPECT_LT(bytes_on(*uplink) - before, sink.bytes() / 20);
}

TEST_F(Ship, ADeadMeteredLinkShowsSoonAfterTheNextFrame) {
    ship().config.net_metered_links = {"shore_gw"};
    world.subscribe(shore());
    join({.rtt = 40ms});
    uplink->is_dark = true;
    world.run_for(30s);
    EXPECT_FALSE(is_down());
    world.publish(ship(), {.spacing = 1s});
    EXPECT_TRUE(world.run_until([&] { return !ship()->is_linked_to(*shore().gateway); }, 6s));
}

TEST_F(Ship, AMegabyteCrossesFiftyKilobitsWithoutAFlap) {
    const Sink& sink = world.subscribe(shore());
    join({.rtt = 100ms, .bits_per_s = 50e3, .queue_max = 3s});
    world.publish(ship(), {.sizes = {mib}, .spacing = 1h});
    const Time began = world.now();
    world.run_until([&] { return is_down() || sink.frames() == 1; }, 300s);
    report("seconds", Seconds(world.now() - began).count());
    EXPECT_EQ(sink.frames(), 1U);
    EXPECT_LT(world.now() - began, 200s);
    EXPECT_EQ(ship()->links_lost + ship()->lanes_lost + shore()->lanes_lost, 0U);
}

/// Whether the camera and the readings share a flow.
class Camera : public Ship, public testing::WithParamInterface<bool> {};

INSTANTIATE_TEST_SUITE_P(ApartAndTogether, Camera, testing::Bool());

TEST_P(Camera, AtTwiceTheLinksRateStaysFreshAndSoDoTheReadingsBesideIt) {
    const Sink& pictures = world.subscribe(shore(), {.topic = "camera"});
    const Sink& readings = world.subscribe(shore(), {.topic = "readings"});
    join({.rtt = 600ms, .bits_per_s = 1e6, .queue_max = 2s});
    world.publish(ship(), {"camera", {25'000}, 100ms, 1, 0, wire::Tier::telemetry});
    world.publish(ship(),
                  {"readings", {100}, 100ms, GetParam() ? 1U : 4U, 0, wire::Tier::telemetry});
    const Time settled = world.now() + 15s;
    world.run_for(60s);
    report("the oldest picture, ms", in_ms(oldest(pictures, settled)));
    report("the oldest reading, ms", in_ms(oldest(readings, settled)));
    EXPECT_LT(oldest(pictures, settled), 3s);
    EXPECT_LT(oldest(readings, settled), 1500ms);
    EXPECT_GT(pictures.frames(), 230U);
    EXPECT_GT(readings.frames(), 550U);
    EXPECT_EQ(edge().tuner.lanes(), 4U);
}

TEST(Metered, ALeafOfATwentyGatewayMeshCostsUnderThirtyMegabytesAMonth) {
    World world;
    world.config.worker_memory_bytes = 4 * mib;
    world.config.net_infer_connections = true;
    for (std::size_t i = 0; i < 20; ++i) {
        world.add_site(i == 0 ? "global" : "r" + std::to_string(i));
    }
    for (std::size_t i = 0; i < 19; ++i) {
        world.link(world.sites[i], world.sites[(i + 1) % 19], {.rtt = world.between(5ms, 50ms)});
    }
    Site& leaf = world.sites[19];
    leaf.config.net_metered_links = {"r7_gw"};
    const Cable& uplink = world.link(leaf, world.sites[7], {.rtt = 600ms, .bits_per_s = 1e6});
    world.subscribe(world.sites[9]);
    ASSERT_TRUE(world.run_until([&] { return world.is_converged(); }, 30s));
    world.publish(world.sites[6], {.spacing = 1s});
    world.run_for(30s);
    const double month = bytes_per_s_on(world, uplink, 6min) * 30 * 86400;
    report("MB of IP packets in 30 days", month / 1e6);
    EXPECT_LT(month, 25e6);
    EXPECT_TRUE(world.is_converged());
    EXPECT_EQ(leaf->mesh().inference().attempts(), 0U);
    const ctrl::Census& census = world.sites[0]->watchdog().census();
    EXPECT_EQ(census.gateways().at(leaf->name()).liveness, ctrl::Liveness::active);
}

// The two ends of the healed link still have the other side's advertisements, and pass none on.
TEST(Advertisements, ThatOneGatewayHasDroppedAreFetchedAgain) {
    World world;
    std::vector<Cable*> cables;
    for (int i = 0; i < 5; ++i) {
        world.config.net_route_stale = i == 0 ? 6s : 600s;
        world.config.net_metered_links = {"r3_gw"};
        world.add_site("r" + std::to_string(i));
        if (i > 0) {
            cables.push_back(&world.link(world.sites[i], world.sites[i - 1], {}));
        }
    }
    ASSERT_TRUE(world.run_until([&] { return world.is_converged(); }, 10s));
    world.run_for(10s);
    world.darken(*cables[1], 15s);
    world.run_for(14s);
    ASSERT_FALSE(world.sites[0]->mesh().directory().find(world.sites[4]->run())->advert);
    EXPECT_TRUE(world.run_until([&] { return world.is_converged(); }, 6s));
}

TEST(Measuring, FollowsALossyOverloadedEdgeWhoseDelayDoubles) {
    for (const std::uint64_t seed : {World::first_seed(), std::uint64_t{716}}) {
        World world(seed);
        Site& west = world.add_site("west");
        Site& east = world.add_site("east");
        Site& global = world.add_site("global");
        world.link(east, global, {.rtt = 200ms});
        world.link(west, global, {.rtt = 200ms});
        Cable& cable = world.link(
            west, east, {.rtt = 80ms, .bits_per_s = 5e6, .queue_max = 200ms, .loss = 0.05});
        world.subscribe(east);
        world.run_for(5s);
        world.publish(west, {.sizes = {1000, 300'000}});
        world.run_for(10s);
        cable.rtt = 160ms;
        const auto rtt_ms = [&] { return west->mesh().directory().rtt_ms_along({east->run()}); };
        EXPECT_TRUE(world.run_until([&] { return rtt_ms() > 150; }, 40s));
    }
}

TEST(FreshTriangle, StartsOnTheBestPathThoughItsLinkComesUpLast) {
    World world;
    Site& global = world.add_site("global");
    Site& west = world.add_site("west");
    Site& east = world.add_site("east");
    world.link(west, global, {.rtt = 2ms});
    world.link(east, global, {.rtt = 2ms});
    world.run_for(8s);
    ASSERT_EQ(west->path_to(*east.gateway), "global east");
    world.link(west, east, {.rtt = 2ms});
    world.run_for(2s);
    EXPECT_EQ(west->path_to(*east.gateway), "east");
    EXPECT_EQ(east->path_to(*west.gateway), "west");
}

} // namespace
} // namespace trunkline::sim
