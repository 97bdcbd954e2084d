#pragma once

#include "dataplane/access.hh"
#include "dataplane/match/filter_set.hh"
#include "dataplane/runtime/batch.hh"
#include "wire/topic.hh"

#include <memory>
#include <string>
#include <vector>

namespace trunkline::dataplane {

/// Shard `index` of `count`, as the subscriber's gateway numbers them. The default is all keys.
struct ShardFilter {
    std::uint16_t index = 0;
    std::uint16_t count = 1;

    bool takes_all() const { return count == 1; }
    bool takes(const wire::Frame& frame) const {
        return takes_all() || wire::shard_of(frame.key_hash(), count) == index;
    }
    auto operator<=>(const ShardFilter&) const = default;
};

/// What a subscription asks for.
struct Interest {
    TenantId tenant = 0;
    std::string topic;
    ShardFilter shard;
    bool drops = false;
    std::string selector;
    std::string pattern;

    bool has_filter() const { return !selector.empty() || !pattern.empty(); }
    auto operator<=>(const Interest&) const = default;
};

/// All that a gateway or a worker wants. The control core builds it; workers only read it. Its
/// topics are spread over buckets, so that the next version can share all but the changed ones.
struct InterestSet {
    /// The interests in a topic that differ in their filters alone.
    struct Group {
        ShardFilter shard;
        bool drops;
        bool takes_all; // Some interest has no filter.
        std::optional<selector::FilterSet> filters;
    };
    struct Topic {
        TenantId tenant;
        std::string name;
        std::vector<Group> groups; // Those that wait come first.
    };
    using Bucket = std::vector<std::shared_ptr<const Topic>>; // Sorted by key_of().
    using Key = std::pair<TenantId, std::string_view>;

    static Key key_of(const std::shared_ptr<const Topic>& topic) {
        return {topic->tenant, topic->name};
    }
    static std::size_t bucket_of(Key key) {
        return (std::hash<std::string_view>()(key.second) + key.first) % bucket_count;
    }

    const Topic* find(TenantId tenant, std::string_view name) const;
    bool has_any_topic_of(TenantId tenant, const Batch& batch) const;

    /// Counts of frames.
    struct Demand {
        std::uint32_t wanted = 0;
        std::uint32_t awaited = 0; // By a subscription that waits.
    };
    /// Adds those frames to the picks. `worker` is the caller.
    Demand survey(unsigned worker, TenantId tenant, const Batch& batch, Picks& wanted,
                  Picks* awaited = nullptr) const;

    static constexpr std::size_t bucket_count = 64;
    std::array<std::shared_ptr<const Bucket>, bucket_count> buckets;
};

} // namespace trunkline::dataplane
