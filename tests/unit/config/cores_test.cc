#include "gateway/config/cores.hh"

#include <gtest/gtest.h>

namespace trunkline::gateway {
namespace {

CorePlan plan(const CoreRequest& request, const std::vector<unsigned>& allowed) {
    return plan_cores(request, allowed);
}

TEST(Cores, WorkersTakeTheLastCoresAndLeaveOne) {
    EXPECT_EQ(plan({.shards = 4}, {5}), (CorePlan{{5}, 5}));
    EXPECT_EQ(plan({.shards = 4}, {0, 1}), (CorePlan{{1}, 0}));
    EXPECT_EQ(plan({.shards = 4}, {2, 4, 6, 8}), (CorePlan{{4, 6, 8}, 2}));
}

TEST(Cores, DefaultIsAtMostFourWorkersAndOnePerShard) {
    EXPECT_EQ(plan({.shards = 16}, {0, 1, 2, 3, 4, 5, 6, 7}), (CorePlan{{4, 5, 6, 7}, 0}));
    EXPECT_EQ(plan({.shards = 2}, {0, 1, 2, 3, 4, 5, 6, 7}), (CorePlan{{6, 7}, 0}));
}

TEST(Cores, WorkersShareCoresBeforeTheyTakeTheControlCore) {
    EXPECT_EQ(plan({.workers = 3}, {0, 1, 2}), (CorePlan{{1, 2, 1}, 0}));
    EXPECT_EQ(plan({.workers = 2, .control_core = 3}, {0, 1, 2, 3}), (CorePlan{{1, 2}, 3}));
    EXPECT_EQ(plan({.workers = 2}, {7}), (CorePlan{{7, 7}, 7}));
}

TEST(Cores, ControlTakesTheFirstFreeCore) {
    EXPECT_EQ(plan({.worker_cores = {1, 0}}, {0, 1, 2, 3}), (CorePlan{{1, 0}, 2}));
    EXPECT_EQ(plan({.worker_cores = {1, 0}}, {0, 1}), (CorePlan{{1, 0}, 0}));
}

} // namespace
} // namespace trunkline::gateway
