#include "dataplane/match/range_index.hh"

#include <cmath>

namespace trunkline::dataplane::selector {

std::optional<Range> Range::around(Value value) {
    const Value widest = value.meeting(Type::float64);
    if (!widest.is_number() || std::isnan(widest.approximate())) {
        return std::nullopt;
    }
    const double number = widest.approximate();
    if (value.type() != Type::float32) {
        return Range{number, number};
    }
    // Whatever meets a float is rounded to one.
    constexpr float infinity = std::numeric_limits<float>::infinity();
    return Range{std::nextafter(static_cast<float>(number), -infinity),
                 std::nextafter(static_cast<float>(number), infinity)};
}

void RangeIndex::sort() {
    std::ranges::sort(entries_, {}, [](const Entry& entry) { return entry.range.low; });
    reach_ = {Range{}.low};
    for (std::size_t end = 1; end <= entries_.size(); ++end) {
        Entry& entry = entries_[end - 1];
        entry.highest = entry.range.high;
        for (std::size_t child = end - 1; child > (end & (end - 1)); child &= child - 1) {
            entry.highest = std::max(entry.highest, entries_[child - 1].highest);
        }
        lows_.push_back(entry.range.low);
        reach_.push_back(std::max(reach_.back(), entry.range.high));
    }
}

// Without a branch, since each step of a binary search would be a guess.
std::size_t RangeIndex::count_starting_by(double number) const {
    std::size_t first = 0;
    for (std::size_t size = lows_.size(); size > 1; size -= size / 2) {
        first += lows_[first + size / 2 - 1] <= number ? size / 2 : 0;
    }
    return first + (!lows_.empty() && lows_[first] <= number ? 1 : 0);
}

} // namespace trunkline::dataplane::selector
