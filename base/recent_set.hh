#pragma once

#include <cstdint>
#include <deque>
#include <memory_resource>
#include <unordered_set>

namespace trunkline {

/// The last so many distinct hashes.
class RecentSet {
public:
    explicit RecentSet(std::size_t size_max,
                       std::pmr::memory_resource* memory = std::pmr::get_default_resource())
        : size_max_(size_max), members_(memory), by_age_(memory) {}

    bool contains(std::uint64_t hash) const { return members_.contains(hash); }

    /// False if it was there already.
    bool add(std::uint64_t hash) {
        if (!members_.insert(hash).second) {
            return false;
        }
        by_age_.push_back(hash);
        if (by_age_.size() > size_max_) {
            members_.erase(by_age_.front());
            by_age_.pop_front();
        }
        return true;
    }

private:
    std::size_t size_max_;
    std::pmr::unordered_set<std::uint64_t> members_;
    std::pmr::deque<std::uint64_t> by_age_;
};

} // namespace trunkline
