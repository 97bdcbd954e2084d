#include "perf/rig/latency.hh"

#include <gtest/gtest.h>

namespace trunkline::perf {
namespace {

using namespace std::chrono_literals;

void expect_just_above(Duration reported, Duration exact) {
    EXPECT_GE(reported, exact);
    EXPECT_LE(reported - exact, exact / 100);
}

TEST(Histogram, RoundsUpByUnderOnePerCent) {
    for (unsigned bit = 0; bit < 63; ++bit) {
        const Duration power(std::int64_t{1} << bit);
        for (const Duration value : {power - 1ns, power, power + power / 3, power - 1ns + power}) {
            Histogram histogram;
            histogram.add(value);
            expect_just_above(histogram.quantile(500), value);
        }
    }
}

TEST(Histogram, TakesTheNearestRank) {
    Histogram histogram;
    for (Duration value = 1ns; value <= 201ns; ++value) {
        histogram.add(value);
    }
    const Percentiles times(histogram);
    EXPECT_EQ(times.p50, 101ns);
    EXPECT_EQ(times.p90, 181ns);
    EXPECT_EQ(times.p99, 199ns);
    EXPECT_EQ(times.p999, 201ns);
}

// Timed from their sending, all of these frames would take 1 ms.
TEST(Timetable, ChargesAStallToEveryFrameThatWasDueInIt) {
    const Time start(1h);
    Timetable timetable;
    timetable.start(start);
    timetable.select(start + 100ms, start + 1100ms);
    for (Duration due = 0ms; due <= 1100ms; due += 1ms) {
        EXPECT_EQ(timetable.is_behind(), due > 0ms);
        const Time sent_at = start + (due < 900ms ? due : 1500ms); // It outlasts the span.
        timetable.note_sent(due, sent_at);
        timetable.note_arrival(due, sent_at + 1ms);
    }
    EXPECT_FALSE(timetable.is_behind());

    const Percentiles times(timetable.latencies());
    EXPECT_EQ(times.frames, 1000U);
    expect_just_above(times.p50, 1ms);
    expect_just_above(times.p90, 501ms);
    expect_just_above(times.p99, 591ms);
    expect_just_above(times.max, 601ms);
    expect_just_above(timetable.send_delays().quantile(1000), 600ms);
}

} // namespace
} // namespace trunkline::perf
