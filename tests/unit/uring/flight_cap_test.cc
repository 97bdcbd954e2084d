#include "nic/uring/flight_cap.hh"

#include <gtest/gtest.h>

namespace trunkline::nic::uring {
namespace {

using namespace std::chrono_literals;

class Flight : public testing::Test {
protected:
    std::optional<std::size_t> after_a_second(std::size_t bytes, Duration rtt) {
        sample.bytes_acknowledged += bytes;
        sample.busy += 1s;
        sample.rtt = rtt;
        cap.on_sample(sample);
        return cap.bytes();
    }

    FlightCap cap;
    FlightCap::Sample sample{.least_rtt = 1ms};
};

TEST_F(Flight, IsCappedOnlyBehindAQueueOnASlowLink) {
    EXPECT_EQ(after_a_second(600'000, 5ms), std::nullopt);
    EXPECT_EQ(after_a_second(600'000, 14ms), std::nullopt);
    EXPECT_EQ(after_a_second(600'000, 40ms), 8 * kib);
    EXPECT_EQ(after_a_second(600'000, 12ms), 8 * kib);
    for (int second = 0; second < 11; ++second) {
        after_a_second(600'000, 2ms);
    }
    EXPECT_EQ(cap.bytes(), std::nullopt);
}

TEST_F(Flight, IsNotCappedOnAFastLink) {
    EXPECT_EQ(after_a_second(400'000'000, 40ms), std::nullopt);
}

TEST_F(Flight, IsFreedForAWhileBesideAFlowThatKeepsTheQueueFull) {
    ASSERT_TRUE(after_a_second(1'000'000, 100ms));
    int seconds_capped = 0;
    for (int second = 0; second < 100; ++second) {
        seconds_capped += after_a_second(cap.bytes() ? 80'000 : 1'000'000, 100ms) ? 1 : 0;
    }
    EXPECT_GT(seconds_capped, 2);
    EXPECT_LT(seconds_capped, 8);
}

} // namespace
} // namespace trunkline::nic::uring
