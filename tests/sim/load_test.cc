#include "tests/sim/world.hh"

#include <gtest/gtest.h>

#include <ranges>

namespace trunkline::sim {
namespace {

void expect_all_delivered(World& world, Duration limit = 30s) {
    ASSERT_TRUE(world.drain(limit));
    world.run_for(1s);
    for (const Site& site : world.sites) {
        for (const Sink& sink : site.sinks) {
            EXPECT_EQ(world.missing(sink), 0U);
            EXPECT_EQ(sink.faults.size() + sink.gaps.size(), 0U);
        }
    }
}

void converge(World& world) {
    ASSERT_TRUE(world.run_until([&] { return world.is_converged(); }, 20s));
    world.run_for(2s);
}

TEST(Load, AllToAllOnARingNeverDeadlocks) {
    constexpr std::size_t count = 6;
    World world;
    world.config.dataplane_shards = 2;
    world.config.worker_memory_bytes = 32 * mib;
    for (std::size_t i = 0; i < count; ++i) {
        world.config.workers = 1 + i % 2;
        world.subscribe(world.add_site("r" + std::to_string(i)));
    }
    for (std::size_t i = 0; i < count; ++i) {
        world.link(world.sites[i], world.sites[(i + 1) % count], {.rtt = 8ms, .bits_per_s = 50e6});
    }
    converge(world);
    for (Site& site : world.sites) {
        world.publish(site, {.sizes = {100, 30'000, 2000, 300'000}});
    }
    for (int period = 0; period < 4; ++period) {
        std::vector<std::map<std::uint32_t, Sink::Receipts>> before;
        before.reserve(world.sites.size());
        for (const Site& site : world.sites) {
            before.push_back(site.sinks.front().by_ledger);
        }
        world.run_for(3s);
        for (std::size_t pair = 0; pair < count * count; ++pair) {
            const auto from = static_cast<std::uint32_t>(pair % count);
            EXPECT_GT(world.sites[pair / count].sinks.front().by_ledger[from].count,
                      before[pair / count][from].count);
        }
    }
    expect_all_delivered(world);
}

TEST(Load, EightOriginsShareARelayedLinkATenthAsFast) {
    constexpr double bottleneck_bits_per_s = 100e6;
    World world;
    world.config.dataplane_shards = 4;
    Site& relay = world.add_site("relay");
    Site& far = world.add_site("far");
    world.link(relay, far, {.rtt = 20ms, .bits_per_s = bottleneck_bits_per_s, .queue_max = 20ms});
    Sink& sink = world.subscribe(far);
    for (int i = 0; i < 8; ++i) {
        world.link(world.add_site("r" + std::to_string(i)), relay,
                   {.rtt = 4ms + 2ms * i, .bits_per_s = 10 * bottleneck_bits_per_s});
    }
    converge(world);
    for (Site& site : world.sites | std::views::drop(2)) {
        world.publish(site, {.sizes = {4000}, .keys = 4});
    }
    world.run_for(5s);
    auto before = sink.by_ledger;
    world.run_for(20s);

    double total = 0;
    double squares = 0;
    double least = 1e18;
    for (const auto& [ledger, receipts] : sink.by_ledger) {
        const double bits_per_s =
            8 * static_cast<double>(receipts.bytes - before[ledger].bytes) / 20;
        total += bits_per_s;
        squares += bits_per_s * bits_per_s;
        least = std::min(least, bits_per_s);
    }
    expect_all_delivered(world);
    double needed = 0;
    for (const Ledger& ledger : world.ledgers) {
        needed += static_cast<double>(ledger.published_at.size() *
                                      (4000 + wire::FrameFields{"t"}.head_bytes()));
    }
    double received = 0;
    for (const auto& [run, edge] : relay->mesh().edges().all()) {
        received += static_cast<double>(relay->totals(run).payload_received);
    }
    report("goodput, as a share of the link", total / bottleneck_bits_per_s);
    report("Jain's fairness index", total * total / (8 * squares));
    report("the smallest share, of an equal one", 8 * least / total);
    report("bytes resent, as a share", received / needed - 1);
    EXPECT_GT(total, 0.85 * bottleneck_bits_per_s);
    EXPECT_GT(total * total / (8 * squares), 0.95);
    EXPECT_LT(received, 1.05 * needed);
}

TEST(Load, ASlowLossySatelliteLinkDoesNotFlap) {
    for (const Duration spacing : {0ms, 200ms}) {
        World world;
        world.config.dataplane_shards = 4;
        Site& ship = world.add_site("ship");
        Site& shore = world.add_site("shore");
        world.link(shore, world.add_site("global"), {});
        world.link(ship, shore,
                   {.rtt = 600ms,
                    .bits_per_s = 2e6,
                    .queue_max = 600ms,
                    .loss = 0.02,
                    .packets_per_burst = 3});
        Sink& sink = world.subscribe(shore);
        converge(world);
        world.publish(ship, {.spacing = spacing});
        const auto is_down = [&] {
            return ship->path_to(*shore.gateway).empty() || shore->path_to(*ship.gateway).empty();
        };
        EXPECT_FALSE(world.run_until(is_down, 10min));
        EXPECT_EQ(ship->links_lost + ship->lanes_lost + shore->lanes_lost, 0U);
        report("bits per second", 8 * static_cast<double>(sink.by_ledger[0].bytes) / 600);
        expect_all_delivered(world, 10min);
    }
}

TEST(Load, AHubPutsOneCopyOnEachLink) {
    World world;
    Site& hub = world.add_site("global");
    Site& origin = world.add_site("origin");
    const Cable& uplink = world.link(origin, hub, {});
    std::vector<const Cable*> spokes;
    for (int i = 0; i < 3; ++i) {
        Site& site = world.add_site("r" + std::to_string(i));
        spokes.push_back(&world.link(hub, site, {.rtt = 5ms + 20ms * i}));
        for (int subscriptions = 0; subscriptions < i; ++subscriptions) {
            world.subscribe(site);
        }
    }
    converge(world);
    const Source& source = world.publish(origin, {.sizes = {10'000}});
    world.run_for(4s);
    expect_all_delivered(world);
    const auto published = static_cast<double>(10'000 * source.ledger().published_at.size());
    constexpr double stream_share = 1432.0 / 1500; // The rest of a packet is headers and its tag.
    const auto copies = [&](const Cable& cable) {
        return stream_share * static_cast<double>(cable.directions[0].lane_bytes) / published;
    };
    EXPECT_LT(copies(*spokes[0]), 0.01);
    for (const Cable* cable : {&uplink, spokes[1], spokes[2]}) {
        EXPECT_NEAR(copies(*cable), 1.03, 0.03);
    }
}

TEST(Load, LanesAreAddedWhereOneCannotFillTheLinkAndRemovedWhenIdle) {
    World world;
    world.config.net_autotune_interval = 1s;
    world.config.net_autotune_cooldown = 2s;
    world.config.net_connections_max = 4;
    Site& west = world.add_site("west");
    Site& east = world.add_site("east");
    world.link(west, east, {.rtt = 50ms, .window_bytes = 64 * kib});
    Sink& sink = world.subscribe(west);
    converge(world);
    const auto advertised = [&] {
        return west->mesh().directory().find(east->run())->advert->edges(0).lanes();
    };
    const auto bytes_in = [&](Duration period) {
        const std::size_t before = sink.by_ledger[0].bytes;
        world.run_for(period);
        return sink.by_ledger[0].bytes - before;
    };
    east.config.net_autotune = false;
    world.publish(east, {});
    world.run_for(5s);
    const std::size_t with_one = bytes_in(20s);
    EXPECT_EQ(advertised(), 1U);
    east.config.net_autotune = true;
    world.run_for(20s);
    EXPECT_EQ(advertised(), 4U);
    EXPECT_GT(bytes_in(20s), 2 * with_one);
    expect_all_delivered(world);
    EXPECT_TRUE(world.run_until([&] { return advertised() == 1; }, 30s));
}

} // namespace
} // namespace trunkline::sim
