#include "tests/unit/reliable/network.hh"

#include <gtest/gtest.h>

#include <cmath>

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

TEST(Congestion, SharesABottleneckWithALateSecondLane) {
    Network network;
    network.shape({.delay = 10ms, .bits_per_s = 50e6, .queue_max = 20ms});
    const Lane first = network.add_lane();
    first.dialler.bytes_to_write = endless;
    network.run_for(5s);
    const Lane second = network.add_lane();
    second.dialler.bytes_to_write = endless;
    network.run_for(20s);

    const std::uint64_t first_before = first.listener.bytes_read;
    const double second_rate = network.measure_bits_per_s(second.listener, 40s);
    const double first_rate =
        static_cast<double>(first.listener.bytes_read - first_before) * 8 / 40;
    report("first lane, Mbit/s", first_rate / 1e6);
    report("second lane, Mbit/s", second_rate / 1e6);
    EXPECT_NEAR(first_rate / (first_rate + second_rate), 0.5, 0.1);
    EXPECT_GT(first_rate + second_rate, 0.9 * 50e6);
}

// At this loss rate CUBIC is in its Reno-friendly region, where the mean window is sqrt(1.5 / p).
TEST(Congestion, KeepsUpWithTheTcpModelUnderRandomLoss) {
    Network network;
    network.shape({.delay = 25ms, .bits_per_s = 1e9, .loss = 0.001});
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = endless;
    network.run_for(20s);

    const double bits_per_s = network.measure_bits_per_s(lane.listener, 300s);
    const double model_bits_per_s = std::sqrt(1.5 / 0.001) * 1448 * 8 / 0.05;
    report("Mbit/s", bits_per_s / 1e6);
    report("TCP model, Mbit/s", model_bits_per_s / 1e6);
    EXPECT_GT(bits_per_s, 0.95 * model_bits_per_s);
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

} // namespace
} // namespace trunkline::nic::reliable
