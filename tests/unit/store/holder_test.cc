#include "store/holder.hh"

#include <gtest/gtest.h>

namespace trunkline::storage {
namespace {

// A start that meets a damaged record reads on behind it, so that record's numbers are never added.
TEST(Holder, KeepsTheFramesBehindARecordThatItCouldNotRead) {
    Holder holder{.end = 30};
    holder.add({.segment = 1, .first = 0, .end = 10, .bytes = 1500});
    holder.add({.segment = 1, .first = 20, .end = 30, .bytes = 1500});

    holder.settle(0, 20);
    ASSERT_EQ(holder.portions.size(), 1U);
    EXPECT_EQ(holder.frames(), 10U);
    EXPECT_EQ(holder.bytes, 1000U);

    holder.settle(20, 30);
    EXPECT_TRUE(holder.portions.empty());
    EXPECT_EQ(holder.bytes, 0U);
}

} // namespace
} // namespace trunkline::storage
