#include "perf/micro/feed_bench.hh"

#include <gtest/gtest.h>

namespace trunkline::perf {
namespace {

TEST(RateSearch, EndsJustUnderTheLimit) {
    for (const double limit : {20e3, 1.234e6, 14e6}) {
        const double found = search_rate(14.88e6, [&](double rate) { return rate <= limit; });
        EXPECT_LE(found, limit);
        EXPECT_GT(found, limit * 0.92);
    }
    EXPECT_EQ(search_rate(100, [](double) { return true; }), 100);
    EXPECT_EQ(search_rate(100, [](double) { return false; }), 0);
}

} // namespace
} // namespace trunkline::perf
