#pragma once

#include <cstdint>
#include <map>
#include <memory_resource>
#include <optional>

namespace trunkline::dataplane {

/// A set of numbers, kept as runs.
class Ranges {
public:
    explicit Ranges(std::pmr::memory_resource* memory) : runs_(memory) {}

    bool empty() const { return runs_.empty(); }
    void clear() { runs_.clear(); }

    /// The lowest that is not below `number`.
    std::optional<std::uint64_t> first_from(std::uint64_t number) const {
        const auto found = runs_.upper_bound(number);
        return found != runs_.end() ? std::optional(std::max(found->second, number)) : std::nullopt;
    }

    void add(std::uint64_t first, std::uint64_t end) {
        if (first >= end) {
            return;
        }
        for (auto next = runs_.lower_bound(first); next != runs_.end() && next->second <= end;
             next = runs_.erase(next)) {
            first = std::min(first, next->second);
            end = std::max(end, next->first);
        }
        runs_.emplace(end, first);
    }

    void remove(std::uint64_t first, std::uint64_t end) {
        for (auto next = runs_.upper_bound(first); next != runs_.end() && next->second < end;) {
            if (next->second < first) {
                runs_.emplace_hint(next, first, next->second);
            }
            if (next->first > end) {
                next->second = end;
                return;
            }
            next = runs_.erase(next);
        }
    }

private:
    std::pmr::map<std::uint64_t, std::uint64_t> runs_; // From each one's end to its first.
};

} // namespace trunkline::dataplane
