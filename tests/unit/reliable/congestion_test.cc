#include "tests/unit/reliable/cubic_flow.hh"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

namespace trunkline::nic::reliable {
namespace {

/// The bottleneck's queue, in milliseconds.
class LongPath : public testing::TestWithParam<int> {};

// Stream bytes that the application reads from second 4 to second 10, against the rate of the link,
// which also carries the headers.
TEST_P(LongPath, FillsNinetyPercentOfAGigabit) {
    Network network;
    network.shape({.delay = 50ms, .bits_per_s = 1e9, .queue_max = GetParam() * 1ms});
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = endless;
    lane.dialler.timer_lateness = 100us;
    network.run_for(4s);

    const double bits_per_s = network.measure_bits_per_s(lane.listener, 6s);
    report("Mbit/s", bits_per_s / 1e6);
    report("Mbit/s, start included", static_cast<double>(lane.listener.bytes_read) * 8 / 10e6);
    report("packets lost", static_cast<double>(lane.dialler.counters.packets_lost.get()));
    EXPECT_GT(bits_per_s, 0.9e9);
}

INSTANTIATE_TEST_SUITE_P(Congestion, LongPath, testing::Values(25, 100));

Lane add_flood(Network& network) {
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = endless;
    return lane;
}

double bits_per_s_of(std::uint64_t bytes, Seconds time) {
    return 8 * static_cast<double>(bytes) / time.count();
}

/// How long packets wait at a link's bottleneck, in milliseconds.
class QueueWatch {
public:
    explicit QueueWatch(Link& link) {
        link.on_queued = [this](Duration wait) { waits_.push_back(in_ms(wait)); };
    }

    double mean() const {
        return std::reduce(waits_.begin(), waits_.end()) / static_cast<double>(waits_.size());
    }
    double percentile(std::size_t percent) {
        std::ranges::sort(waits_);
        return waits_[(waits_.size() - 1) * percent / 100];
    }

private:
    std::vector<double> waits_;
};

/// The loss each way, and the share of the link that must be reached.
class RandomLoss : public testing::TestWithParam<std::pair<double, double>> {};

TEST_P(RandomLoss, LeavesMostOfAGigabit) {
    Network network;
    network.shape({.delay = 25ms, .bits_per_s = 1e9, .loss = GetParam().first});
    const Lane lane = add_flood(network);
    lane.dialler.timer_lateness = 100us;
    network.run_for(2s);

    const double bits_per_s = network.measure_bits_per_s(lane.listener, 5s);
    report("Mbit/s", bits_per_s / 1e6);
    EXPECT_GT(bits_per_s, GetParam().second * 1e9);
}

INSTANTIATE_TEST_SUITE_P(Congestion, RandomLoss,
                         testing::Values(std::pair(0.001, 0.85), std::pair(0.01, 0.7)));

struct HeavyLossCase {
    double loss;
    Duration rtt;
    double cubic_bits_per_s; // The mean that this stream reached here with CUBIC.
};

class HeavyLoss : public testing::TestWithParam<HeavyLossCase> {};

TEST_P(HeavyLoss, LeavesMoreThanCubicGets) {
    const auto [loss, rtt, cubic_bits_per_s] = GetParam();
    Network network;
    network.shape({.delay = rtt / 2, .loss = loss});
    const Lane lane = network.add_lane();
    network.run_for(5s); // A lost first packet costs any algorithm the same.
    lane.dialler.bytes_to_write = endless;

    const double bits_per_s = network.measure_bits_per_s(lane.listener, 1s + 100 * rtt);
    report("Mbit/s", bits_per_s / 1e6);
    EXPECT_GT(bits_per_s, cubic_bits_per_s);
}

INSTANTIATE_TEST_SUITE_P(Congestion, HeavyLoss,
                         testing::ValuesIn(std::vector<HeavyLossCase>{{0.05, 500us, 87.1e6},
                                                                      {0.05, 5ms, 15.3e6},
                                                                      {0.05, 50ms, 1.7e6},
                                                                      {0.1, 500us, 73.9e6},
                                                                      {0.1, 5ms, 11.2e6},
                                                                      {0.1, 50ms, 1.2e6}}));

/// The bottleneck's queue in percent of the BDP, and whether the lane starts before CUBIC.
class BesideCubic : public testing::TestWithParam<std::tuple<int, bool>> {};

TEST_P(BesideCubic, NeitherGetsUnderAQuarter) {
    const auto [queue_percent, is_lane_first] = GetParam();
    Network network;
    network.shape({.delay = 20ms, .bits_per_s = 30e6, .queue_max = 400us * queue_percent});
    const Lane lane = network.add_lane();
    CubicFlow cubic(network);
    if (is_lane_first) {
        lane.dialler.bytes_to_write = endless;
        network.run_for(3s);
    } else {
        cubic.run_for(3s);
        lane.dialler.bytes_to_write = endless;
    }
    cubic.run_for(10s);

    const std::uint64_t lane_before = lane.listener.bytes_read;
    const std::uint64_t cubic_before = cubic.bytes_delivered();
    cubic.run_for(40s);
    const double lane_share = bits_per_s_of(lane.listener.bytes_read - lane_before, 40s) / 30e6;
    const double cubic_share = bits_per_s_of(cubic.bytes_delivered() - cubic_before, 40s) / 30e6;
    report("lane, % of the link", 100 * lane_share);
    report("CUBIC, % of the link", 100 * cubic_share);
    EXPECT_GT(lane_share, 0.25);
    EXPECT_GT(cubic_share, 0.25);
}

INSTANTIATE_TEST_SUITE_P(Congestion, BesideCubic,
                         testing::Combine(testing::Values(50, 100, 400), testing::Bool()));

/// How late the second lane starts in seconds, and the bottleneck's queue in milliseconds.
class TwoLanes : public testing::TestWithParam<std::pair<int, int>> {};

TEST_P(TwoLanes, ShareABottleneckEvenly) {
    Network network;
    network.shape({.delay = 10ms, .bits_per_s = 50e6, .queue_max = GetParam().second * 1ms});
    const Lane first = add_flood(network);
    network.run_for(GetParam().first * 1s);
    const Lane second = add_flood(network);
    network.run_for(10s);

    const std::uint64_t first_before = first.listener.bytes_read;
    const double second_rate = network.measure_bits_per_s(second.listener, 30s);
    const double first_rate = bits_per_s_of(first.listener.bytes_read - first_before, 30s);
    report("first lane, Mbit/s", first_rate / 1e6);
    report("second lane, Mbit/s", second_rate / 1e6);
    EXPECT_NEAR(first_rate / (first_rate + second_rate), 0.5, 0.1);
    EXPECT_GT(first_rate + second_rate, 0.9 * 50e6);
}

INSTANTIATE_TEST_SUITE_P(Congestion, TwoLanes,
                         testing::Values(std::pair(0, 20), std::pair(5, 20), std::pair(5, 200)));

/// The token bucket's burst, in KiB.
class FourLanes : public testing::TestWithParam<std::size_t> {};

TEST_P(FourLanes, KeepADeepQueueShort) {
    Network network;
    network.shape(
        {.delay = 100us, .bits_per_s = 20e6, .queue_max = 500ms, .burst_bytes = GetParam() * kib});
    const std::array lanes{network.add_lane(), network.add_lane(), network.add_lane(),
                           network.add_lane()};
    network.run_for(1s);
    QueueWatch queue(network.forth);
    for (const Lane& lane : lanes) {
        lane.dialler.bytes_to_write = endless;
    }
    network.run_for(60s);

    std::uint64_t bytes = 0;
    for (const Lane& lane : lanes) {
        bytes += lane.listener.bytes_read;
        EXPECT_GT(bits_per_s_of(lane.listener.bytes_read, 60s), 20e6 / 8);
        EXPECT_LT(8 * lane.dialler.connection.bytes_per_s(), 20e6 / 2);
    }
    report("Mbit/s", bits_per_s_of(bytes, 60s) / 1e6);
    report("p99 of the queue, ms", queue.percentile(99));
    report("longest queue, ms", queue.percentile(100));
    EXPECT_LT(queue.percentile(99), 15);
    EXPECT_GT(bits_per_s_of(bytes, 60s), 0.9 * 20e6);
}

INSTANTIATE_TEST_SUITE_P(Congestion, FourLanes, testing::Values(0, 64));

TEST(Congestion, SoonForgetsTheBurstOfATokenBucket) {
    Network network;
    network.shape(
        {.delay = 100us, .bits_per_s = 20e6, .queue_max = 500ms, .burst_bytes = 64 * kib});
    const Lane lane = network.add_lane();
    for (int burst = 0; burst < 3; ++burst) {
        network.run_for(1s);
        lane.dialler.bytes_to_write = endless;
        network.run_for(500ms);
        EXPECT_NEAR(8 * lane.dialler.connection.bytes_per_s(), 20e6, 2e6);
        EXPECT_LT(network.forth.busy_until - network.now(), 5ms);
        lane.dialler.bytes_to_write = lane.dialler.bytes_written;
    }
}

/// The bottleneck's queue, in milliseconds.
class ThinLink : public testing::TestWithParam<int> {};

// The packets alone take 176 s.
TEST_P(ThinLink, CarriesAMebibyteAtFiftyKilobits) {
    Network network;
    network.shape({.delay = 50ms, .bits_per_s = 50e3, .queue_max = GetParam() * 1ms});
    QueueWatch queue(network.forth);
    const Time start = network.now();
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = mib;

    EXPECT_TRUE(network.run_until([&] { return lane.is_done(); }, 182s));
    report("seconds", Seconds(network.now() - start).count());
    report("bytes resent", static_cast<double>(lane.dialler.counters.bytes_resent.get()));
    report("p95 of the queue, ms", queue.percentile(95));
    report("longest queue, ms", queue.percentile(100));
    EXPECT_LT(lane.dialler.counters.bytes_resent.get(), mib / 25);
    EXPECT_LT(queue.percentile(95), 1000);
    EXPECT_EQ(lane.dialler.connection.writable(), SendBuffer::unsent_bytes_min);
}

INSTANTIATE_TEST_SUITE_P(Congestion, ThinLink, testing::Values(500, 5000));

TEST(Congestion, FillsASatelliteLinkButNotItsQueue) {
    Network network;
    network.shape({.delay = 300ms, .bits_per_s = 1e6, .queue_max = 5s});
    QueueWatch queue(network.forth);
    const Lane lane = add_flood(network);
    network.run_for(8s);

    const double early_bits_per_s = network.measure_bits_per_s(lane.listener, 2s);
    const double bits_per_s = network.measure_bits_per_s(lane.listener, 50s);
    report("kbit/s, seconds 8 to 10", early_bits_per_s / 1e3);
    report("kbit/s, seconds 10 to 60", bits_per_s / 1e3);
    report("mean queue, ms", queue.mean());
    EXPECT_GT(early_bits_per_s, 0.85e6);
    EXPECT_GT(bits_per_s, 0.85e6);
    EXPECT_LT(queue.mean(), 300);
}

enum class Past : std::uint8_t { none, idle, tiny_messages };

/// How long 8 MiB take at 100 Mbit/s and 100 ms, maybe on a lane that once found a slower path.
Duration time_for_burst(Past past, bool was_slow) {
    Network network;
    network.shape({.delay = 50ms, .bits_per_s = was_slow ? 500e3 : 100e6, .queue_max = 100ms});
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = was_slow ? 500 * kib : 0;
    network.run_for(was_slow ? 15s : 2s);
    network.forth.bits_per_s = network.back.bits_per_s = 100e6;
    for (int i = 0; past != Past::none && i < 1000; ++i) {
        lane.dialler.bytes_to_write += past == Past::tiny_messages ? 50 : 0;
        network.run_for(180ms);
    }
    const Time start = network.now();
    lane.dialler.bytes_to_write += 8 * mib;
    EXPECT_TRUE(network.run_until([&] { return lane.is_done(); }, 60s));
    return network.now() - start;
}

TEST(Congestion, RampsUpAfterQuietMinutesAsFastAsANewLane) {
    const double new_ms = in_ms(time_for_burst(Past::none, false));
    report("new, ms", new_ms);
    for (const Past past : {Past::idle, Past::tiny_messages}) {
        for (const bool was_slow : {false, true}) {
            const double ms = in_ms(time_for_burst(past, was_slow));
            report("after quiet minutes, ms", ms);
            EXPECT_LT(ms, 1.05 * new_ms);
        }
    }
}

/// The RTT before and after, in milliseconds.
class LongerPath : public testing::TestWithParam<std::pair<int, int>> {};

// Until the old minimum has aged, the window is too small for the new RTT and shrinks to its floor.
TEST_P(LongerPath, IsFilledAgain) {
    Network network;
    network.shape({.delay = GetParam().first * 500us});
    const Lane lane = add_flood(network);
    network.run_for(2s);
    network.forth.delay = network.back.delay = GetParam().second * 500us;
    network.run_for(12s);

    const double bits_per_s = network.measure_bits_per_s(lane.listener, 2s);
    report("Mbit/s", bits_per_s / 1e6);
    EXPECT_GT(bits_per_s, 0.8 * network.forth.bits_per_s);
}

INSTANTIATE_TEST_SUITE_P(Congestion, LongerPath,
                         testing::Values(std::pair(1, 3), std::pair(1, 5), std::pair(1, 7),
                                         std::pair(1, 10), std::pair(1, 16), std::pair(4, 23),
                                         std::pair(4, 60), std::pair(20, 100)));

TEST(Congestion, LetsTenMillisecondsWaitUnsent) {
    Network network;
    network.shape({.bits_per_s = 20e6});
    const Lane lane = add_flood(network);
    network.run_for(3s);
    lane.dialler.bytes_to_write = lane.dialler.bytes_written;
    network.run_for(1s);

    EXPECT_NEAR(lane.dialler.connection.bytes_per_s(), 2.5e6, 0.1e6);
    EXPECT_NEAR(lane.dialler.connection.writable(), 25'000, 1000);
}

TEST(Congestion, LearnsThatAPathReorders) {
    Network network;
    network.shape({.delay = 10ms, .queue_max = 40ms});
    network.forth.reordering = 0.05;
    network.forth.held_max = 10ms;
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = endless;
    network.run_for(3s);

    const double bits_per_s = network.measure_bits_per_s(lane.listener, 5s);
    report("Mbit/s", bits_per_s / 1e6);
    EXPECT_GT(bits_per_s, 90e6);
    EXPECT_GT(lane.dialler.counters.spurious_losses.get(), 0);
    EXPECT_LT(lane.dialler.counters.spurious_losses.get(), 50);
}

/// Like shared memory, with a receiver that takes 64 packets every 50 microseconds.
Lane add_short_lane(Network& network) {
    network.shape({.delay = 5us, .bits_per_s = 100e9});
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = endless;
    lane.dialler.timer_lateness = 100us;
    lane.listener.turn = 50us;
    lane.listener.ring_packets = 256;
    return lane;
}

TEST(Congestion, StaysWithinASlowReceiversRingAndAcknowledgesByTheBurst) {
    Network network;
    const Lane lane = add_short_lane(network);
    lane.listener.paused_until = network.now() + 4ms; // Spoils the first RTT sample.
    network.run_for(20ms);

    EXPECT_GT(network.measure_bits_per_s(lane.listener, 100ms), 14e9);
    EXPECT_EQ(lane.dialler.counters.packets_lost.get(), 0);
    EXPECT_LT(lane.listener.counters.packets_sent.get() * 32,
              lane.dialler.counters.packets_sent.get());
}

TEST(Congestion, LosesOnlyTheTimeForWhichAHostIsDescheduled) {
    Network network;
    const Lane lane = add_short_lane(network);
    network.run_for(10ms);
    const double undisturbed_bits_per_s = network.measure_bits_per_s(lane.listener, 10ms);

    for (const Duration pause : {1ms, 4ms, 8ms, 30ms}) {
        for (Host* host : {&lane.listener, &lane.dialler}) {
            host->paused_until = network.now() + pause;
            network.run_for(pause);
            EXPECT_GT(network.measure_bits_per_s(lane.listener, 2ms), 0.9 * undisturbed_bits_per_s);
        }
    }
    EXPECT_EQ(lane.dialler.counters.packets_lost.get(), 0);
}

TEST(Congestion, KeepsAShortPathAtFullSpeedAfterLulls) {
    Network network;
    const Lane lane = add_short_lane(network);
    network.run_for(10ms);
    const double undisturbed_bits_per_s = network.measure_bits_per_s(lane.listener, 10ms);

    for (const Duration gap : {10us, 1'000us, 50'000us, 500'000us}) {
        for (const std::uint64_t message_bytes : {0, 50}) {
            lane.dialler.bytes_to_write = lane.dialler.bytes_written;
            for (int i = 0; i < 100; ++i) {
                lane.dialler.bytes_to_write += message_bytes;
                network.run_for(gap);
            }
            lane.dialler.bytes_to_write = endless;
            EXPECT_GT(network.measure_bits_per_s(lane.listener, 2ms), 0.9 * undisturbed_bits_per_s);
        }
    }
}

// The receiver takes 64 packets a turn. Its ring holds the queue, for so long that the RTT is
// probed.
TEST(Congestion, NeverHoldsBackASlowHostOnAShortPath) {
    Network network;
    const Lane lane = add_short_lane(network);
    network.run_for(10ms);
    lane.listener.turn = 4ms;
    network.run_for(10ms);

    double bits_per_s_min = std::numeric_limits<double>::max();
    for (int i = 0; i < 200; ++i) {
        bits_per_s_min = std::min(bits_per_s_min, network.measure_bits_per_s(lane.listener, 100ms));
    }
    report("slowest 100 ms, Mbit/s", bits_per_s_min / 1e6);
    EXPECT_GT(bits_per_s_min, 0.95 * bits_per_s_of(64 * 1432, 4ms));
}

} // namespace
} // namespace trunkline::nic::reliable
