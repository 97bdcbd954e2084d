#include "nic/dpdk/stall_detector.hh"

#include <gtest/gtest.h>

namespace trunkline::nic::dpdk {
namespace {

/// The seconds at which it suspects a port whose two queues' totals grow by this much in each.
std::vector<int> suspicions(StallDetector::Traffic first, StallDetector::Traffic second = {},
                            int seconds = 60) {
    StallDetector detector(256, {{}, {}}, Time{});
    std::vector<int> found;
    for (int now = 1; now <= seconds; ++now) {
        const auto total = [&](const StallDetector::Traffic& each) {
            return StallDetector::Traffic{each.received * now, each.sent * now,
                                          each.bursts_refused * now};
        };
        if (detector.suspects({total(first), total(second)}, Time{} + std::chrono::seconds(now))) {
            found.push_back(now);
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
    const std::vector<int> found = suspicions({.bursts_refused = 1}, {}, 2000);
    EXPECT_EQ(found.front(), 3);
    EXPECT_EQ(found.back() - found[found.size() - 2], 300);
}

TEST(StallDetector, SuspectsOneFullRingBesideAQueueThatWorks) {
    EXPECT_EQ(suspicions({.received = 999, .sent = 999}, {.bursts_refused = 1}).front(), 3);
}

} // namespace
} // namespace trunkline::nic::dpdk
