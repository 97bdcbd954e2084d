#pragma once

#include "base/hash.hh"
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

// Gateways name topics and interests to each other by these hashes, in holds and in losses.

inline std::uint64_t digest_of(std::string_view topic) {
    return hash_of(topic);
}
/// What an interest asks of those who publish to it. The strongest claim sorts first.
enum class Claim : std::uint8_t { durable, wait, drop };

/// Without regard to its tenant. `filter` is Filter::digest_of() its selector and pattern.
inline std::uint64_t digest_of(std::uint64_t topic, ShardFilter shard, Claim claim,
                               std::uint64_t filter) {
    return mix(
        mix(topic, shard.index << 17U | shard.count << 1U | (claim == Claim::drop ? 1U : 0U)),
        filter ^ (claim == Claim::durable ? 1U : 0U));
}
/// A topic within its tenant.
inline std::uint64_t digest_of(TenantId tenant, std::string_view topic) {
    return hash_of(topic, tenant);
}

/// What a subscription asks for.
struct Interest {
    TenantId tenant = 0;
    std::string topic;
    ShardFilter shard;
    Claim claim = Claim::wait;
    std::string selector;
    std::string pattern;

    bool has_filter() const { return !selector.empty() || !pattern.empty(); }
    /// As a client names it.
    std::string given_topic() const {
        return shard.takes_all() ? topic : topic + "." + std::to_string(shard.index);
    }
    std::uint64_t digest() const {
        return digest_of(digest_of(topic), shard, claim,
                         selector::Filter::digest_of(selector, pattern));
    }
    auto operator<=>(const Interest&) const = default;
};

/// All that a gateway or a worker wants. The control core builds it; workers only read it. Its
/// topics are spread over buckets, so that the next version can share all but the changed ones.
struct InterestSet {
    /// The interests in a topic that differ in their filters alone.
    struct Group {
        ShardFilter shard;
        Claim claim;
        bool takes_all;
        bool is_vague; // It takes all for filters that are not ready yet.
        std::optional<selector::FilterSet> filters;

        auto key() const { return std::pair(claim, shard); }
    };
    struct Topic {
        TenantId tenant;
        std::string name;
        std::vector<Group> groups; // By their keys, so the strongest claims come first.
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

    static constexpr std::size_t bucket_count = 64;
    std::array<std::shared_ptr<const Bucket>, bucket_count> buckets;
};

} // namespace trunkline::dataplane
