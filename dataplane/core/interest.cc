#include "dataplane/core/interest.hh"

#include <algorithm>

namespace trunkline::dataplane {

void InterestSet::add(const Interest& interest) {
    std::vector<ShardFilter>& filters = topics_[interest.topic];
    filters.insert(interest.shard.takes_all() ? filters.begin() : filters.end(), interest.shard);
}

bool InterestSet::wants(const wire::Frame& frame) const {
    const auto found = topics_.find(frame.topic());
    return found != topics_.end() && std::ranges::any_of(found->second, [&](ShardFilter filter) {
               return filter.takes(frame);
           });
}

std::optional<bool> InterestSet::wants_by_topic(const Batch& batch) const {
    if (!batch.has_one_topic) {
        return topics_.empty() ? std::optional(false) : std::nullopt;
    }
    const auto found = topics_.find(batch.first().topic());
    if (found == topics_.end()) {
        return false;
    }
    return found->second.front().takes_all() ? std::optional(true) : std::nullopt;
}

bool InterestSet::wants_any(const Batch& batch) const {
    if (const auto answer = wants_by_topic(batch)) {
        return *answer;
    }
    bool found = false;
    batch.for_each([&](const wire::Frame& frame, std::size_t) {
        found = wants(frame);
        return !found;
    });
    return found;
}

} // namespace trunkline::dataplane
