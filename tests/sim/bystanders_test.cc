// Whatever others do, a bystander is neither slowed nor told of a gap. There is one shard, so that
// luck in hashing cannot keep them apart.

#include "tests/sim/world.hh"

#include <gtest/gtest.h>

namespace trunkline::sim {
namespace {

using wire::GapCause;

/// A publisher and a subscriber of a topic of their own.
class Bystander {
public:
    Bystander(World& world, Site& from, Site& to, dataplane::TenantId tenant = 0)
        : world_(world), from_(from), tenant_(tenant),
          sink_(world.subscribe(to, {.topic = "bystander", .tenant = tenant})) {}

    void start() {
        source_ = &world_.publish(
            from_, {.topic = "bystander", .sizes = {200}, .spacing = spacing, .tenant = tenant_});
    }

    void check(Duration delay_max) {
        source_->stop();
        ASSERT_TRUE(world_.run_until([&] { return source_->is_settled(); }, 2 * delay_max + 50ms));
        world_.run_for(10ms);
        const std::vector<Time>& times = source_->ledger().published_at;
        EXPECT_TRUE(std::ranges::adjacent_find(
                        times, [](Time a, Time b) { return b - a > 2 * spacing; }) == times.end())
            << "its publisher was held";
        EXPECT_EQ(sink_.frames(), times.size());
        EXPECT_LT(in_ms(world_.longest_delay(sink_)), in_ms(delay_max)) << "its frames were slowed";
        EXPECT_TRUE(sink_.gaps.empty());
        EXPECT_EQ(sink_.faults, std::vector<std::string>{});
    }

private:
    static constexpr Duration spacing = 5ms;

    World& world_;
    Site& from_;
    dataplane::TenantId tenant_;
    const Sink& sink_;
    Source* source_ = nullptr;
};

class Bystanders : public testing::TestWithParam<unsigned> {
protected:
    Bystanders() {
        world.config.workers = GetParam();
        world.config.subscriber_buffer_bytes = mib;
        world.config.subscriptions_max = 2000;
        world.config.net_autotune = false;
        west = &world.add_site("west");
        east = &world.add_site("east");
        cable = &world.link(*west, *east, {.rtt = 10ms, .bits_per_s = 1e9});
    }

    void settle() {
        ASSERT_TRUE(world.run_until([&] { return world.is_converged(); }, 20s));
        world.run_for(1s);
    }

    static std::uint64_t tenants_at(const Site& site) {
        return site->sum([](const dataplane::Context& worker) { return worker.accounts.size(); });
    }

    World world;
    Site* west;
    Site* east;
    Cable* cable;
};

INSTANTIATE_TEST_SUITE_P(Workers, Bystanders, testing::Values(1U, 2U));

TEST_P(Bystanders, SchedulesOfSlowStalledAndChurningSubscribersLeaveThemAlone) {
    const auto pick = [&](std::size_t count) { return world.network().random()() % count; };
    Bystander far(world, *west, *east);
    settle();
    for (Site* site : {west, east}) {
        world.subscribe(*site, {.topic = "troubled"});
        world.publish(*site, {.topic = "troubled", .sizes = {5000, 60}, .spacing = 500us});
    }
    far.start();
    for (int step = 0; step < 40; ++step) {
        Site& site = pick(2) == 0 ? *west : *east;
        Sink& sink = site.sinks.back();
        if (pick(3) == 0) {
            sink.is_reading = false;
        } else if (pick(2) == 0) {
            sink.resume();
        } else {
            EXPECT_EQ(World::holes(sink) + sink.gaps.size() + sink.faults.size(), 0U);
            site.sinks.pop_back();
            world.run_for(pick(3) * 4ms);
            world.subscribe(site, {.topic = "troubled", .time_per_frame = pick(3) * 2ms});
        }
        world.run_for(pick(40) * 10ms);
    }
    EXPECT_GT((*east)->sum([](const auto& worker) { return worker.counters.holds.get(); }), 0U);
    far.check(25ms);
}

TEST_P(Bystanders, ASlowSubscriberBehindFiftyFarOriginsSlowsOnlyItsPublishers) {
    world.config.worker_memory_bytes = 768 * mib;
    Site& hub = world.add_site("global");
    world.link(*east, hub, {});
    world.config.worker_memory_bytes = 64 * mib;
    world.config.workers = 1;
    std::vector<Site*> origins;
    for (int i = 0; i < 50; ++i) {
        origins.push_back(&world.add_site("r" + std::to_string(i)));
        world.link(*origins.back(), hub, {.rtt = 100ms});
    }
    Sink& slow = world.subscribe(hub, {.time_per_frame = 1ms});
    Bystander far(world, *origins.front(), hub);
    settle();
    far.start();
    for (Site* origin : origins) {
        world.publish(*origin, {.sizes = {2000}, .spacing = 5ms});
    }
    world.run_for(2s);
    slow.is_reading = false;
    world.run_for(1s);
    slow.resume();
    world.run_for(2s);
    // A lane's window takes a few round trips to open.
    far.check(400ms);
    EXPECT_LT(world.ledgers.back().published_at.size(), 500U) << "they were not slowed";
    ASSERT_TRUE(world.drain(60s));
    ASSERT_TRUE(world.run_until([&] { return world.missing(slow) == 0; }, 60s));
    EXPECT_EQ(slow.gaps.size() + slow.faults.size(), 0U);
}

TEST_P(Bystanders, AFullSubscriptionHoldsOnlyThoseWhoseFramesItsSelectorWants) {
    Sink& stalled = world.subscribe(*east, {.topic = "bystander", .selector = "n >= 0"});
    const Sink& other = world.subscribe(*east, {.topic = "bystander", .selector = "n IS NULL"});
    settle();
    stalled.is_reading = false;
    const Source& held = world.publish(
        *west, {.topic = "bystander", .sizes = {10'000}, .spacing = 1ms, .has_property = true});
    const Source& free = world.publish(*west, {.topic = "bystander", .spacing = 1ms});
    world.run_for(3s);
    EXPECT_LT(held.ledger().published_at.size(), 500U);
    EXPECT_GT(free.ledger().published_at.size(), 2400U);
    EXPECT_LT(in_ms(world.longest_delay(other)), 50);
}

TEST_P(Bystanders, AFullPathHoldsOnlyThoseWhoseFramesTakeIt) {
    Site& ship = world.add_site("ship");
    world.link(*west, ship, {.rtt = 100ms, .bits_per_s = 2e6, .queue_max = 200ms});
    world.subscribe(ship);
    Bystander far(world, *west, *east);
    settle();
    far.start();
    for (int i = 0; i < 20; ++i) {
        world.publish(*west, {.sizes = {50'000}});
    }
    world.run_for(5s);
    far.check(10ms);
}

TEST_P(Bystanders, PublishersTakeTurnsAtAFullFlowByBytes) {
    cable->bits_per_s = 20e6;
    const Sink& sink = world.subscribe(*east);
    const Sink& readings = world.subscribe(*east, {.topic = "reading"});
    settle();
    world.publish(*west, {.sizes = {100}});
    for (int camera = 0; camera < 10; ++camera) {
        world.publish(*west, {.sizes = {200'000}});
    }
    world.run_for(5s);
    const std::map<std::uint32_t, Sink::Receipts> before = sink.by_ledger;
    world.publish(*west, {.topic = "reading", .sizes = {20}, .spacing = 100ms});
    world.run_for(20s);
    const auto bytes_of = [&](std::uint32_t ledger) {
        return static_cast<double>(sink.by_ledger.at(ledger).bytes - before.at(ledger).bytes);
    };
    EXPECT_NEAR(bytes_of(0) / bytes_of(1), 1, 0.3);
    EXPECT_LT(world.longest_delay(readings), world.longest_delay(sink) / 4);
}

TEST_P(Bystanders, ATenantsCostlySelectorsTakeTheirTurnsBesideAnother) {
    std::string selector = "n + 0 > 2000";
    for (int term = 1; term < 100; ++term) {
        selector += " OR n + 0 > " + std::to_string(2000 + term);
    }
    for (int i = 0; i < 200; ++i) {
        world.subscribe(*east,
                        {.tenant = 1, .selector = selector + " OR n = " + std::to_string(i)});
    }
    Bystander far(world, *west, *east, 2);
    settle();
    far.start();
    Source& heavy = world.publish(*west, {.sizes = {8}, .tenant = 1, .has_property = true});
    ASSERT_TRUE(world.run_until([&] { return !heavy.ledger().published_at.empty(); }, 1s));
    heavy.stop();
    ASSERT_TRUE(world.run_until([&] { return east->sinks.front().frames() > 0; }, 5s));
    world.run_for(20ms);
    far.check(10ms);
    EXPECT_FALSE(heavy.is_settled()) << "the bystander did not overtake";
}

TEST_P(Bystanders, ACrashIsToldToItsTopicsBehindTheirFrames) {
    Sink& concerned = world.subscribe(*east, {.tenant = 1});
    const Sink& other_tenant = world.subscribe(*east, {.tenant = 2});
    const Sink& other_topic = world.subscribe(*east, {.topic = "other", .tenant = 1});
    settle();
    concerned.is_reading = false;
    world.publish(*west, {.spacing = 1ms, .tenant = 1});
    world.publish(*west, {.spacing = 1ms, .tenant = 1, .tier = wire::Tier::telemetry});
    world.run_for(100ms);
    world.crash(*west, true);
    world.start(*west);
    settle();
    concerned.resume();
    world.run_for(1s);
    ASSERT_EQ(concerned.gaps.size(), 1U);
    EXPECT_EQ(concerned.gaps[0].cause, GapCause::origin_lost);
    EXPECT_EQ(concerned.frames_before_last_gap, concerned.frames());
    EXPECT_EQ(other_tenant.gaps.size() + other_topic.gaps.size(), 0U);
}

TEST_P(Bystanders, WhatAnOutageLosesIsToldToEachSubscriptionWithItsOwnCount) {
    west->config.store_bytes = 32 * mib;
    world.crash(*west, true);
    world.start(*west);
    const Sink& all = world.subscribe(*east);
    const Sink& tenth = world.subscribe(*east, {.selector = "n < 100"});
    const Sink& none = world.subscribe(*east, {.selector = "n < 0"});
    const Sink& other = world.subscribe(*east, {.topic = "other"});
    settle();
    cable->is_dark = true;
    const Source& source =
        world.publish(*west, {.sizes = {10'000}, .spacing = 1ms, .has_property = true});
    world.run_for(10s);
    cable->is_dark = false;
    ASSERT_TRUE(world.drain());
    world.run_for(5s);
    const auto accounted_for = [](const Sink& sink) {
        std::size_t frames = sink.frames();
        for (const dataplane::Gap& gap : sink.gaps) {
            frames += gap.frames;
        }
        return frames;
    };
    const std::size_t published = source.ledger().published_at.size();
    EXPECT_LT(all.frames(), published);
    EXPECT_EQ(accounted_for(all), published);
    EXPECT_EQ(accounted_for(tenth),
              published / 1000 * 100 + std::min<std::size_t>(published % 1000, 100));
    EXPECT_EQ(none.gaps.size() + other.gaps.size(), 0U);
}

TEST_P(Bystanders, GapsKeepTheirCausesApartWhileMemoryIsFull) {
    cable->bits_per_s = 20e6;
    east->config.tenant_memory_bytes = 4 * mib;
    world.crash(*east, true);
    world.start(*east);
    Sink& dropping = world.subscribe(*east, {.when_behind = wire::WhenBehind::drop});
    Sink& hoarder = world.subscribe(*east, {.topic = "hoarded"});
    settle();
    dropping.is_reading = hoarder.is_reading = false;
    world.publish(*east, {.topic = "hoarded", .sizes = {4 * mib}});
    const Source& source = world.publish(*west, {.sizes = {10'000}, .spacing = 1ms});
    world.run_for(5s);
    EXPECT_GT((*east)->sum([](const auto& worker) { return worker.accounts.is_anyone_short(); }),
              0U);
    hoarder.resume();
    ASSERT_TRUE(world.drain());
    world.run_for(5s);
    dropping.resume();
    world.run_for(1s);
    std::map<GapCause, std::uint64_t> told;
    for (const dataplane::Gap& gap : dropping.gaps) {
        told[gap.cause] += gap.frames;
    }
    const auto dropped = [](const Site& site, dataplane::FrameDrop reason) {
        return site->sum(
            [&](const auto& worker) { return worker.counters.frame_drops[reason].get(); });
    };
    EXPECT_GT(std::min(told[GapCause::too_slow], told[GapCause::congested]), 0U);
    EXPECT_EQ(told[GapCause::too_slow], dropped(*east, dataplane::FrameDrop::slow_subscriber));
    EXPECT_EQ(told[GapCause::congested], dropped(*west, dataplane::FrameDrop::congested));
    EXPECT_EQ(dropping.frames() + told[GapCause::too_slow] + told[GapCause::congested],
              source.ledger().published_at.size());
}

TEST_P(Bystanders, ATenantThatHasLeftIsReleasedAndMayComeBack) {
    const Sink& sink = world.subscribe(*east, {.tenant = 1});
    settle();
    for (const Duration absence : {5s, 200s, 5s}) {
        world.publish(*west, {.spacing = 1ms, .tenant = 1});
        world.run_for(100ms);
        ASSERT_TRUE(world.drain());
        west->sources.clear();
        world.run_for(absence);
        EXPECT_EQ(tenants_at(*west), 0U);
    }
    EXPECT_EQ(world.missing(sink) + sink.gaps.size() + sink.faults.size(), 0U);
    east->sinks.clear();
    world.run_for(1s);
    EXPECT_EQ(tenants_at(*east), 0U);
}

} // namespace
} // namespace trunkline::sim
