// Tenants, tiers and slow subscribers, against the promises in docs/delivery.md.

#include "tests/sim/world.hh"

#include <gtest/gtest.h>

namespace trunkline::sim {
namespace {

using wire::Tier;
using wire::WhenBehind;

constexpr dataplane::TenantId acme = 1;
constexpr dataplane::TenantId rival = 2;

class Isolation : public testing::Test {
protected:
    /// West and east, over a link of this rate: their own, or the second of two.
    void build(double bits_per_s, bool has_relay = false) {
        west = &world.add_site("west");
        east = &world.add_site("east");
        Site& near = has_relay ? world.add_site("global") : *west;
        if (has_relay) {
            world.link(*west, near, {.bits_per_s = 10 * bits_per_s});
        }
        world.link(near, *east, {.bits_per_s = bits_per_s});
    }

    void settle() {
        ASSERT_TRUE(world.run_until([&] { return world.is_converged(); }, 10s));
    }

    /// What each gets, in bits per second, once things have had time to even out.
    std::vector<double> rates_of(const std::vector<const Sink*>& sinks, Duration period = 5s) {
        world.run_for(3s);
        std::vector<double> rates(sinks.size());
        std::ranges::transform(sinks, rates.begin(),
                               [](const Sink* sink) { return sink->bytes(); });
        world.run_for(period);
        for (std::size_t i = 0; i < sinks.size(); ++i) {
            rates[i] = 8 * (static_cast<double>(sinks[i]->bytes()) - rates[i]) /
                       std::chrono::duration<double>(period).count();
        }
        return rates;
    }

    void expect_whole(const Sink& sink, std::uint32_t ledger) {
        EXPECT_EQ(sink.faults, std::vector<std::string>{});
        EXPECT_TRUE(sink.gaps.empty());
        EXPECT_EQ(sink.by_ledger.size(), 1U) << "it got another's frames";
        EXPECT_EQ(sink.by_ledger.at(ledger).count, world.ledgers[ledger].published_at.size());
    }

    /// Every frame of the ledger has arrived in order, or is counted in a gap.
    void expect_told(const Sink& sink, std::uint32_t ledger) {
        std::size_t missed = 0;
        for (const dataplane::Gap& gap : sink.gaps) {
            missed += gap.frames;
        }
        EXPECT_EQ(sink.faults, std::vector<std::string>{});
        EXPECT_GT(missed, 0U);
        EXPECT_EQ(sink.by_ledger.at(ledger).count + missed,
                  world.ledgers[ledger].published_at.size());
    }

    void finish() {
        ASSERT_TRUE(world.drain(60s));
        world.run_for(20s);
    }

    World world;
    Site* west = nullptr;
    Site* east = nullptr;
};

class OnEitherPath : public Isolation, public testing::WithParamInterface<bool> {
protected:
    OnEitherPath() { world.config.net_autotune = false; }
};

INSTANTIATE_TEST_SUITE_P(DirectAndRelayed, OnEitherPath, testing::Bool());

TEST_P(OnEitherPath, ATenantThatFloodsLeavesAnotherHalfOfTheLane) {
    world.config.dataplane_shards = 8;
    world.config.dataplane_parallel_connections = false;
    build(50e6, GetParam());
    const Sink& modest = world.subscribe(*east, {.tenant = acme});
    const Sink& greedy = world.subscribe(*east, {.tenant = rival});
    settle();
    world.publish(*west, {.sizes = {1000}, .keys = 1, .tenant = acme});
    for (int i = 0; i < 4; ++i) {
        world.publish(*west, {.sizes = {200'000}, .keys = 8, .tenant = rival});
    }
    const std::vector<double> rates = rates_of({&modest, &greedy}, 10s);
    report("a modest tenant's share beside a flood", rates[0] / (rates[0] + rates[1]));
    EXPECT_GT(rates[0], 0.4 * 50e6);
    EXPECT_GT(rates[1], 0.4 * 50e6);
    finish();
    expect_whole(modest, 0);
}

TEST_F(Isolation, ATenantThatStopsReadingHoldsUpNoOther) {
    world.config.worker_memory_bytes = 64 * mib;
    build(200e6);
    const Sink& healthy = world.subscribe(*east, {.tenant = acme});
    Sink& near = world.subscribe(*west, {.topic = "west", .tenant = rival});
    Sink& far = world.subscribe(*east, {.topic = "east", .tenant = rival});
    settle();
    near.is_reading = far.is_reading = false;
    world.publish(*west, {.sizes = {20'000}, .tenant = acme});
    for (const char* topic : {"west", "east"}) {
        world.publish(*west, {.topic = topic, .sizes = {200'000}, .tenant = rival});
    }
    world.run_for(5s);
    const double rate = rates_of({&healthy}).front();
    report("its share of the link beside a stalled tenant", rate / 200e6);
    EXPECT_GT(rate, 0.85 * 200e6);
    west->sources.front().stop();
    ASSERT_TRUE(world.run_until([&] { return west->sources.front().is_settled(); }, 5s));
    expect_whole(healthy, 0);
}

TEST_F(Isolation, ADropSubscriberBehindASlowLinkSlowsNoOtherRegion) {
    Site& origin = world.add_site("origin");
    Site& hub = world.add_site("global");
    world.link(origin, hub, {.bits_per_s = 200e6});
    Site& fast = world.add_site("fast");
    Site& ship = world.add_site("ship");
    world.link(fast, hub, {});
    world.link(ship, hub, {.rtt = 100ms, .bits_per_s = 2e6, .queue_max = 200ms});
    const Sink& healthy = world.subscribe(fast);
    settle();
    world.publish(origin, {.sizes = {10'000}});
    const double alone = rates_of({&healthy}).front();

    const Sink& dropping = world.subscribe(ship, {.when_behind = WhenBehind::drop});
    const Sink& bystander = world.subscribe(ship, {.topic = "other"});
    settle();
    const std::vector<double> rates = rates_of({&healthy, &dropping}, 10s);
    report("the fast region's rate, as a share of its rate alone", rates[0] / alone);
    report("bits per second behind the slow link", rates[1]);
    EXPECT_GT(rates[0], 0.97 * alone);
    EXPECT_GT(rates[1], 1.2e6);
    finish();
    expect_whole(healthy, 0);
    EXPECT_EQ(dropping.faults, std::vector<std::string>{});
    EXPECT_EQ(dropping.gaps.at(0).cause, wire::GapCause::congested);
    EXPECT_TRUE(bystander.gaps.empty());
}

TEST_F(Isolation, FramesThatAreWaitedForPassThoseThatAreShedAroundThem) {
    build(2e6);
    const Sink& waiting = world.subscribe(*east, {.selector = "n = 7"});
    const Sink& dropping = world.subscribe(*east, {.when_behind = WhenBehind::drop});
    settle();
    world.publish(*west, {.sizes = {2000}, .spacing = 200us, .has_property = true});
    world.run_for(10s);
    EXPECT_GT(world.ledgers[0].published_at.size(), 20'000U) << "the publisher was slowed";
    finish();
    EXPECT_TRUE(waiting.gaps.empty());
    EXPECT_EQ(waiting.by_ledger.at(0).count, (world.ledgers[0].published_at.size() + 992) / 1000);
    expect_told(dropping, 0);
}

TEST_F(Isolation, ALinkThatShedsSlowsNoPublisherThoughItsSubscriberWaits) {
    world.config.net_shed_links = {"west_gw"};
    build(2e6);
    const Sink& sink = world.subscribe(*east);
    settle();
    world.publish(*west, {.sizes = {10'000}, .spacing = 2ms});
    world.run_for(10s);
    EXPECT_GT(world.ledgers[0].published_at.size(), 4000U);
    finish();
    expect_told(sink, 0);
}

TEST_F(Isolation, ALinkBeginsToShedWhenItsOtherEndIsReloaded) {
    build(2e6);
    const Sink& sink = world.subscribe(*east);
    settle();
    east->config.net_shed_links = {"west_gw"};
    (*east)->mesh().reconfigure(world.now());
    world.publish(*west, {.sizes = {10'000}, .spacing = 2ms});
    world.run_for(10s);
    EXPECT_GT(world.ledgers[0].published_at.size(), 4000U);
    finish();
    expect_told(sink, 0);
}

TEST_P(OnEitherPath, TelemetryShedsItsOldestAndLeavesBulkAFifth) {
    build(20e6, GetParam());
    const Sink& telemetry = world.subscribe(*east, {.topic = "gauges"});
    const Sink& bulk = world.subscribe(*east);
    settle();
    world.publish(*west,
                  {.topic = "gauges", .sizes = {10'000}, .spacing = 1ms, .tier = Tier::telemetry});
    world.publish(*west, {.sizes = {10'000}});
    const std::vector<double> rates = rates_of({&telemetry, &bulk}, 10s);
    report("bulk's share beside telemetry", rates[1] / (rates[0] + rates[1]));
    EXPECT_NEAR(rates[1] / (rates[0] + rates[1]), 0.2, 0.07);
    EXPECT_GT(world.ledgers[0].published_at.size(), 10'000U) << "its publisher was slowed";
    finish();
    expect_told(telemetry, 0);
    EXPECT_TRUE(telemetry.has(0, world.ledgers[0].published_at.size() - 1));
    expect_whole(bulk, 1);
}

TEST_F(Isolation, TelemetryGoesAheadOfQueuedBulk) {
    world.config.broker_bridge_prefetch_data = 32;
    build(20e6);
    const Sink& urgent = world.subscribe(*east, {.topic = "gauge"});
    const Sink& plain = world.subscribe(*east, {.topic = "note"});
    world.subscribe(*east);
    settle();
    world.publish(*west, {.sizes = {10'000}});
    world.run_for(10s);
    const Time began = world.now();
    world.publish(*west, {.topic = "note", .spacing = 1h});
    world.publish(*west, {.topic = "gauge", .spacing = 1h, .tier = Tier::telemetry});
    ASSERT_TRUE(world.run_until([&] { return urgent.bytes() > 0 && plain.bytes() > 0; }, 10s));
    EXPECT_LT(urgent.last_received + 10ms, plain.last_received);
    EXPECT_LT(plain.last_received - began, 150ms) << "queues are bounded by time";
}

TEST_F(Isolation, TelemetryNeverWaitsForASubscriber) {
    world.config.subscriber_buffer_bytes = mib;
    build(200e6);
    Sink& stalled = world.subscribe(*east);
    const Sink& reading = world.subscribe(*east);
    settle();
    stalled.is_reading = false;
    world.publish(*west, {.sizes = {10'000}, .spacing = 1ms, .tier = Tier::telemetry});
    world.run_for(3s);
    finish();
    expect_whole(reading, 0);
    stalled.resume();
    world.run_for(1s);
    expect_told(stalled, 0);
}

TEST_F(Isolation, TelemetryWithoutARouteIsShedRatherThanKept) {
    Site& origin = world.add_site("west");
    Site& far = world.add_site("east");
    Cable& cable = world.link(origin, far, {});
    const Sink& sink = world.subscribe(far);
    settle();
    cable.is_dark = true;
    world.publish(origin, {.sizes = {10'000}, .spacing = 2ms, .tier = Tier::telemetry});
    world.run_for(10s);
    cable.is_dark = false;
    finish();
    expect_told(sink, 0);
    EXPECT_LT(sink.by_ledger.at(0).count, world.ledgers[0].published_at.size() / 3);
}

TEST_F(Isolation, AFrameThatNoSelectorWantsCrossesNoLink) {
    build(100e6, true);
    const Sink& sink = world.subscribe(*east, {.selector = "n < 10"});
    settle();
    world.publish(*west, {.sizes = {10'000}, .spacing = 100us, .has_property = true});
    ASSERT_TRUE(world.run_until([&] { return world.ledgers[0].published_at.size() > 5000; }, 10s));
    finish();
    EXPECT_EQ(sink.by_ledger.at(0).count, 60U);
    EXPECT_LT(west->gateway->totals(world.sites[2]->run()).payload_sent, 61U * 10'100);
}

TEST_F(Isolation, SubscriptionsBeyondThoseThatAreInterpretedWaitForTheIndex) {
    world.config.subscriptions_max = 2000;
    build(100e6);
    for (int n = 0; n < 1000; ++n) {
        world.subscribe(*east, {.selector = std::string("n = ").append(std::to_string(n))});
    }
    settle();
    Source& source = world.publish(*west, {.sizes = {8}, .spacing = 1ms, .has_property = true});
    // Half of them go while frames flow and indexes are being built.
    for (int i = 0; i < 500; ++i) {
        east->sinks.pop_back();
        world.run_for(5ms);
    }
    finish();
    std::size_t n = 0;
    for (const Sink& sink : east->sinks) {
        ASSERT_EQ(sink.by_ledger.at(0).count,
                  (source.ledger().published_at.size() + 999 - n) / 1000);
        ASSERT_TRUE(sink.has(0, n++));
    }
}

TEST_F(Isolation, RegionalFramesReachTheRegionsGatewaysThroughAnyOther) {
    Site& hub = world.add_site("global");
    Site& first = world.add_site("east");
    world.config.agentname = "second";
    Site& second = world.add_site("east");
    world.link(first, hub, {});
    world.link(second, hub, {});
    const Sink& inside = world.subscribe(second, {.topic = "region.event"});
    const Sink& outside = world.subscribe(hub, {.topic = "region.event"});
    const Sink& local = world.subscribe(first, {.topic = "agent.event"});
    const Sink& remote = world.subscribe(second, {.topic = "agent.event"});
    settle();
    world.publish(first, {.topic = "region.event", .spacing = 10ms});
    world.publish(first, {.topic = "agent.event", .spacing = 10ms});
    world.run_for(1s);
    finish();
    expect_whole(inside, 0);
    expect_whole(local, 1);
    EXPECT_EQ(outside.bytes() + remote.bytes(), 0U);
}

} // namespace
} // namespace trunkline::sim
