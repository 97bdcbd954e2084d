#include "routing/auto_tuner.hh"
#include "routing/link_metrics.hh"

#include <gtest/gtest.h>

namespace trunkline::routing {
namespace {

using namespace std::chrono_literals;

constexpr Time start = Time() + 1h;

class Meter : public testing::Test {
protected:
    void echo(Duration rtt) {
        now += rtt;
        meter.on_echo(now - rtt, now);
    }

    /// Echoes, one after another, among data.
    void load(Duration rtt, Duration length, bool may_drain = true) {
        for (const Time end = now + length; now < end && !meter.draining_since();) {
            meter.on_data(now);
            echo(rtt);
            meter.on_tick(now, may_drain);
        }
    }

    void begin_drain() {
        echo(20ms);
        load(100ms, 1s);
        ASSERT_TRUE(meter.draining_since());
    }

    LatencyMeter meter{2ms};
    Time now = start;
};

TEST_F(Meter, SmoothsAsJacobsonAndKarels) {
    EXPECT_FALSE(meter.is_measured());
    echo(80ms);
    EXPECT_EQ(std::pair(meter.rtt_ms(), meter.jitter_ms()), std::pair(80.0, 40.0));
    echo(64ms);
    EXPECT_EQ(std::pair(meter.rtt_ms(), meter.jitter_ms()), std::pair(78.0, 34.0));
    echo(38ms);
    EXPECT_EQ(std::pair(meter.rtt_ms(), meter.jitter_ms()), std::pair(73.0, 35.5));
    EXPECT_EQ(meter.rtt(), 73ms);
}

TEST_F(Meter, IgnoresASpikeButFollowsAnIdlePathThatStaysSlower) {
    echo(20ms);
    echo(200ms);
    EXPECT_EQ(meter.rtt_ms(), 20);
    for (int i = 0; i < 80; ++i) {
        echo(50ms);
    }
    EXPECT_NEAR(meter.rtt_ms(), 50, 0.1);
}

TEST_F(Meter, QueueingDoesNotRaiseTheRtt) {
    echo(20ms);
    load(100ms, 60s, false);
    EXPECT_EQ(meter.rtt_ms(), 20);
    EXPECT_FALSE(meter.draining_since());
}

TEST_F(Meter, FollowsABusyPathThatGetsFaster) {
    echo(50ms);
    load(20ms, 2s);
    EXPECT_NEAR(meter.rtt_ms(), 20, 0.1);
}

TEST_F(Meter, DoesNotDrainForASmallOrBriefRise) {
    echo(20ms);
    load(22ms, 5s);
    load(100ms, 300ms);
    load(20ms, 20ms);
    load(100ms, 300ms);
    EXPECT_FALSE(meter.draining_since());
}

TEST_F(Meter, ADrainEndsAtAFastEchoAndTheNextMustWait) {
    begin_drain();
    echo(20ms);
    EXPECT_FALSE(meter.draining_since());
    EXPECT_EQ(meter.rtt_ms(), 20);
    const Time ended = now;
    load(100ms, 10s);
    EXPECT_EQ(meter.draining_since(), ended + 2s);
}

TEST_F(Meter, ADrainProvesThatThePathIsSlower) {
    begin_drain();
    echo(100ms);
    EXPECT_EQ(meter.rtt_ms(), 20) << "that echo may have waited behind data";
    meter.on_drained(now);
    for (int i = 0; i < 2; ++i) {
        EXPECT_TRUE(meter.draining_since());
        meter.on_data(now);
        echo(100ms);
    }
    EXPECT_FALSE(meter.draining_since());
    load(100ms, 8s);
    EXPECT_NEAR(meter.rtt_ms(), 100, 0.1);
}

TEST_F(Meter, ADrainTakesTheLeastOfThreeEchoesThatDisagree) {
    begin_drain();
    meter.on_drained(now);
    for (const Duration rtt : {60ms, 90ms, 80ms}) {
        EXPECT_TRUE(meter.draining_since());
        meter.on_data(now);
        echo(rtt);
    }
    EXPECT_FALSE(meter.draining_since());
    load(100ms, 8s, false);
    EXPECT_NEAR(meter.rtt_ms(), 60, 0.1);
}

TEST_F(Meter, ADrainWithoutEchoesIsGivenUp) {
    begin_drain();
    meter.on_tick(now + 1400ms, true);
    EXPECT_TRUE(meter.draining_since());
    meter.on_tick(now + 1401ms, true);
    EXPECT_FALSE(meter.draining_since());
}

TEST_F(Meter, EchoesLessOftenOnceSettledAndIdle) {
    const Duration settling = meter.echo_interval(now);
    load(20ms, 1s);
    EXPECT_LT(settling, meter.echo_interval(now));
    EXPECT_LT(meter.echo_interval(now), meter.echo_interval(now + 2s));
}

class Metrics : public testing::Test {
protected:
    /// Ticks every 10 ms, in which the lanes add `per_tick` to their totals.
    void run(Duration length, const LaneTotals& per_tick = {}) {
        for (const Time end = now + length; now < end;) {
            now += 10ms;
            totals += per_tick;
            totals.backlog = per_tick.backlog;
            metrics.on_tick(now, totals);
        }
    }

    void measure(Duration rtt) { metrics.latency.on_echo(now - rtt, now); }
    void hear() { run(10ms, {.bytes_received = 1}); }

    Time now = start;
    LinkMetrics metrics{2ms, start};
    LaneTotals totals;
};

TEST_F(Metrics, CostIsCrescos) {
    EXPECT_EQ(metrics.cost(), 1 + 50);
    measure(20ms);
    EXPECT_EQ(metrics.cost(), 20 + 4 * 10 + 50);

    // One period at 100 MB/s with waits of 15 ms, of which the averages take a fifth.
    run(250ms, {.bytes_sent = 1'000'000,
                .bytes_received = 500'000,
                .bundles_sent = 2,
                .waited_ns = 30'000'000,
                .backlog = 70});
    EXPECT_DOUBLE_EQ(metrics.sent_mb_per_s(), 20);
    EXPECT_DOUBLE_EQ(metrics.received_mb_per_s(), 10);
    EXPECT_DOUBLE_EQ(metrics.send_latency_ms(), 3);
    EXPECT_DOUBLE_EQ(metrics.cost(), 20 + 4 * 10 + 3 + 0.1 * 70 + 50.0 / 20);
}

TEST_F(Metrics, AStuckLaneDoesNotLookQuick) {
    run(250ms, {.bundles_sent = 1, .waited_ns = 50'000'000});
    run(5s, {.backlog = 1});
    EXPECT_DOUBLE_EQ(metrics.send_latency_ms(), 10);
    run(10s);
    EXPECT_LT(metrics.send_latency_ms(), 0.01);
}

TEST_F(Metrics, IsAliveFromTheFirstEchoUntilALongSilence) {
    hear();
    EXPECT_FALSE(metrics.is_alive());
    measure(20ms);
    run(450ms + 4 * 20ms);
    EXPECT_TRUE(metrics.is_alive());
    run(10ms);
    EXPECT_FALSE(metrics.is_alive());
    hear();
    EXPECT_TRUE(metrics.is_alive());
}

TEST_F(Metrics, OurOwnStallIsNotThePeersSilence) {
    measure(20ms);
    metrics.on_tick(now + 10s, totals);
    EXPECT_TRUE(metrics.is_alive());
}

TEST_F(Metrics, APauseRaisesTheLimitForAWhile) {
    measure(20ms);
    run(500ms);
    hear();
    run(800ms);
    EXPECT_TRUE(metrics.is_alive());
    run(60s, {.bytes_received = 1});
    run(540ms);
    EXPECT_FALSE(metrics.is_alive());
}

TEST_F(Metrics, AnOutageDoesNotRaiseTheLimit) {
    measure(20ms);
    run(5s);
    hear();
    run(540ms);
    EXPECT_FALSE(metrics.is_alive());
}

TEST_F(Metrics, ALinkIsThinWhileItsBundlesCrawl) {
    measure(20ms);
    run(3s, {.bytes_received = 2000});
    EXPECT_FALSE(metrics.is_thin());
    for (int frame = 0; frame < 3; ++frame) {
        run(10ms, {.bytes_received = 80'000, .flow_bundles = 1});
        run(2s);
        run(30ms, {.bytes_received = 5000});
    }
    EXPECT_FALSE(metrics.is_thin()) << "the time between bundles does not count";
    run(10ms, {.flow_bundles = 1});
    for (int packet = 0; packet < 6; ++packet) {
        run(10ms, {.bytes_received = 1400});
        run(230ms);
    }
    EXPECT_TRUE(metrics.is_thin());
    run(5s);
    EXPECT_TRUE(metrics.is_alive());
    run(15s, {.bytes_received = 1});
    EXPECT_FALSE(metrics.is_thin());
}

TEST_F(Metrics, CountsLossOnlyWhileTheLinkIsNotFull) {
    run(5s, {.packets_sent = 100, .packets_lost = 30, .backlog = 1});
    EXPECT_EQ(metrics.loss(), 0);
    run(10s, {.packets_sent = 100, .packets_lost = 2});
    EXPECT_NEAR(metrics.loss(), 0.02, 0.001);
}

TEST_F(Metrics, OneLostPacketIsNotAHighRate) {
    run(10ms, {.packets_sent = 2, .packets_lost = 1});
    run(240ms);
    EXPECT_GT(metrics.loss(), 0);
    EXPECT_LT(metrics.loss(), 0.01);
}

constexpr AutoTuner::Settings tuning{
    .interval = 1s, .cooldown = 5s, .lanes_min = 2, .lanes_max = 4, .ring_bundles = 10};

TEST(AutoTuner, MovesOneLanePerCooldownWithinItsBounds) {
    AutoTuner tuner(tuning, start);
    std::vector<std::pair<Duration, unsigned>> changes;
    std::uint64_t bytes = 0;
    for (Duration at{}; at < 60s; at += 100ms) {
        bytes += tuner.lanes();
        if (tuner.on_tick(start + at, at < 30500ms ? 100 : 0, 0, bytes)) {
            changes.emplace_back(at, tuner.lanes());
        }
    }
    EXPECT_EQ(changes, (decltype(changes){{2s, 3}, {7s, 4}, {31s, 3}, {36s, 2}}));
}

TEST(AutoTuner, TakesBackALaneThatAddsNothingAndTriesEverLater) {
    AutoTuner tuner(tuning, start);
    std::vector<std::pair<Duration, unsigned>> changes;
    std::uint64_t bytes = 0;
    for (Duration at{}; at < 60s; at += 100ms) {
        bytes += 100;
        if (tuner.on_tick(start + at, 100, 0, bytes)) {
            changes.emplace_back(at, tuner.lanes());
        }
    }
    EXPECT_EQ(changes,
              (decltype(changes){{2s, 3}, {7s, 2}, {17s, 3}, {22s, 2}, {42s, 3}, {47s, 2}}));
}

TEST(AutoTuner, GoesByWaitingAndBacklog) {
    const auto lanes_after = [](double send_latency_ms, double backlog) {
        AutoTuner tuner(tuning, start);
        tuner.on_tick(start + 1s, 100, 0, 2);
        tuner.on_tick(start + 2s, 100, 0, 4);
        tuner.on_tick(start + 7s, send_latency_ms, backlog, 19);
        return tuner.lanes();
    };
    EXPECT_EQ(lanes_after(20.1, 0), 4U);
    EXPECT_EQ(lanes_after(20, 29), 3U);
    EXPECT_EQ(lanes_after(6, 30), 4U);
    EXPECT_EQ(lanes_after(5, 30), 3U);
    EXPECT_EQ(lanes_after(2, 0), 3U);
    EXPECT_EQ(lanes_after(1.9, 1), 3U);
    EXPECT_EQ(lanes_after(1.9, 0), 2U);
}

} // namespace
} // namespace trunkline::routing
