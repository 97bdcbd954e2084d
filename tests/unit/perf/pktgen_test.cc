#include "perf/rig/pktgen.hh"

#include <gtest/gtest.h>

namespace trunkline::perf {
namespace {

const Plan plan{.sizes = {8, 61, 200}, .keys = 2};

std::vector<std::byte> body_of(std::uint64_t number) {
    std::vector<std::byte> body(plan.size_of(number));
    fill_body(number, 0, body);
    return body;
}

TEST(Pktgen, TellsLostFromDuplicatedFromReordered) {
    Checker checker(plan);
    for (const std::uint64_t number : {0, 1, 8, 3, 4, 4, 8, 2}) { // 5, 6 and 7 never come.
        checker.check(plan.key_of(number), body_of(number));
    }
    EXPECT_EQ(checker.tally().frames, 6U);
    EXPECT_EQ(checker.tally().reordered, 2U);
    EXPECT_EQ(checker.tally().duplicated, 2U);
    EXPECT_EQ(checker.tally().corrupt, 0U);
}

TEST(Pktgen, SeesAnyChangedByteAndAnyCut) {
    Checker checker(plan);
    const auto body = body_of(1);
    for (std::size_t i = 0; i < body.size(); ++i) {
        auto changed = body;
        changed[i] ^= std::byte{0x10};
        checker.check(1, changed);
        checker.check(1, Bytes(body).first(i));
        EXPECT_TRUE(matches_body(1, i, Bytes(body).subspan(i)));
    }
    EXPECT_EQ(checker.tally().corrupt, 2 * body.size());
}

} // namespace
} // namespace trunkline::perf
