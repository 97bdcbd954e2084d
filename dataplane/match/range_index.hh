#pragma once

#include "dataplane/match/program.hh"

#include <algorithm>
#include <limits>

namespace trunkline::dataplane::selector {

/// Numbers from `low` to `high`, both included. It errs on the wide side wherever a comparison
/// could round, since the interpreter has the last word.
struct Range {
    double low = -std::numeric_limits<double>::infinity();
    double high = std::numeric_limits<double>::infinity();

    /// All that a value could be compared as. Nothing, if it is no number.
    static std::optional<Range> around(Value value);
};

/// Finds which of many ranges meet a given one, in logarithmic time for each.
class RangeIndex {
public:
    struct Entry {
        Range range;
        std::uint32_t selector;
        double highest = 0; // Of this entry and all before it in its subtree.
    };

    void add(Range range, std::uint32_t selector) { entries_.push_back({range, selector}); }
    /// Once, after the last add().
    void sort();
    bool empty() const { return entries_.empty(); }

    /// Calls `visit(selector)` until it returns true, and says whether it did.
    template <typename Visit>
    bool any_meeting(Range range, Visit visit) const {
        for (std::size_t end = count_starting_by(range.high);
             end > 0 && reach_[end] >= range.low;) {
            const Entry& entry = entries_[end - 1];
            if (entry.range.high >= range.low && visit(entry.selector)) {
                return true;
            }
            end = entry.highest < range.low ? end & (end - 1) : end - 1;
        }
        return false;
    }

private:
    std::size_t count_starting_by(double number) const;

    // Sorted by `low`, as a Fenwick tree: entry n - 1 stands for those from n & (n - 1) on.
    std::vector<Entry> entries_;
    std::vector<double> lows_;
    std::vector<double> reach_; // For each count of entries, the highest that they reach.
};

} // namespace trunkline::dataplane::selector
