#pragma once

#include "dataplane/notices.hh"

#include <set>

namespace trunkline::ctrl {

/// The topics that a run has published on, as in dataplane::notice::Published. Past its bound it
/// stands for every topic.
class TopicSet {
public:
    static constexpr std::uint64_t every_topic = wire::Loss::everyone;

    /// Returns whether that changed it.
    bool add(std::uint64_t topic) {
        if (has(topic)) {
            return false;
        }
        if (topic == every_topic || topics_.size() == dataplane::published_topics_max) {
            topics_ = {every_topic};
        } else {
            topics_.insert(topic);
        }
        return true;
    }

    /// For a run that is known to have published. If it names no topics, they may be any.
    void add_named(const auto& topics) {
        for (const std::uint64_t topic : topics) {
            add(topic);
        }
        if (topics.empty()) {
            add(every_topic);
        }
    }

    bool has(std::uint64_t topic) const {
        return topics_.contains(topic) || topics_.contains(every_topic);
    }
    bool empty() const { return topics_.empty(); }
    auto begin() const { return topics_.begin(); }
    auto end() const { return topics_.end(); }

private:
    std::set<std::uint64_t> topics_;
};

} // namespace trunkline::ctrl
