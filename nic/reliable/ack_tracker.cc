#include "nic/reliable/ack_tracker.hh"

#include <algorithm>
#include <cassert>
#include <limits>

namespace trunkline::nic::reliable {
namespace {

/// A lost packet's number is never used again, so its hole stays. Each range is repeated often
/// enough to outlast lost acknowledgements, and then left out to keep them short.
constexpr unsigned reports_max = 16;

std::uint32_t saturate(std::uint64_t value) {
    return std::min<std::uint64_t>(value, std::numeric_limits<std::uint32_t>::max());
}

} // namespace

void AckTracker::add_out_of_order(Time now, std::uint64_t number) {
    std::size_t above = count_;
    while (above > 0 && intervals_[above - 1].numbers.begin > number) {
        --above;
    }
    assert(above == 0 || number >= intervals_[above - 1].numbers.end);
    if (above == count_) {
        highest_arrived_at_ = now;
    }

    Range joined{number, number + 1};
    if (above < count_ && intervals_[above].numbers.begin == joined.end) {
        joined.end = intervals_[above].numbers.end;
        erase(above);
    }
    if (above > 0 && intervals_[above - 1].numbers.end == joined.begin) {
        joined.begin = intervals_[above - 1].numbers.begin;
        erase(--above);
    }
    std::shift_right(intervals_.begin() + above, intervals_.begin() + ++count_, 1);
    intervals_[above] = {joined};
    if (count_ > ack_ranges_max) {
        erase(0);
    }
}

void AckTracker::erase(std::size_t index) {
    std::shift_left(intervals_.begin() + index, intervals_.begin() + count_--, 1);
}

void AckTracker::write_ack(Time now, AckFields fields, FrameWriter& writer) {
    const std::uint64_t end = number_end();
    std::array<AckRange, ack_ranges_max> ranges;
    std::size_t range_count = 0;
    for (std::size_t i = count_; i-- > 0;) {
        Interval& interval = intervals_[i];
        const AckRange range{saturate(end - interval.numbers.begin),
                             saturate(end - interval.numbers.end)};
        if (range.end_back == 0 ||
            (interval.reports < reports_max && range.begin_back > range.end_back)) {
            ranges[range_count++] = range;
            ++interval.reports;
        }
    }
    const auto delay = std::max(now - highest_arrived_at_, Duration::zero());
    fields.number_end = end;
    fields.delay_us = end == 0 ? 0 : saturate(delay / std::chrono::microseconds(1));
    writer.add_ack(fields, {ranges.data(), range_count});
    is_ack_due_ = false;
}

} // namespace trunkline::nic::reliable
