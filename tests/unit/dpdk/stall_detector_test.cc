#include "nic/dpdk/stall_detector.hh"

#include <gtest/gtest.h>

namespace trunkline::nic::dpdk {
namespace {

/// The seconds at which it suspects a port whose totals grow by this much in each.
std::vector<int> suspicions(StallDetector::Traffic each_second, int seconds = 60) {
    StallDetector detector(256, {}, Time{});
    std::vector<int> found;
    for (int second = 1; second <= seconds; ++second) {
        const StallDetector::Traffic total{each_second.received * second, each_second.sent * second,
                                           each_second.bursts_refused * second};
        if (detector.suspects(total, Time{} + std::chrono::seconds(second))) {
            found.push_back(second);
        }
    }
    return found;
}

TEST(StallDetector, LeavesAPortAloneThatIsIdleOrHearsOrPlainlySends) {
    EXPECT_TRUE(suspicions({}).empty());
    EXPECT_TRUE(suspicions({.received = 1, .sent = 1, .bursts_refused = 9}).empty());
    EXPECT_TRUE(suspicions({.sent = 100}).empty());
}

TEST(StallDetector, SuspectsOneThatGetsNoAnswerEverMoreRarely) {
    EXPECT_EQ(suspicions({.sent = 4}), (std::vector{3, 9, 21, 45}));
    const std::vector<int> found = suspicions({.bursts_refused = 1}, 2000);
    EXPECT_EQ(found.front(), 3);
    EXPECT_EQ(found.back() - found[found.size() - 2], 300);
}

} // namespace
} // namespace trunkline::nic::dpdk
