#pragma once

#include "base/hash.hh"
#include "dataplane/access.hh"
#include "dataplane/match/filter_set.hh"
#include "dataplane/runtime/batch.hh"
#include "wire/client_protocol.hh"
#include "wire/deal.hh"
#include "wire/wildcard.hh"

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

/// One consumer, to which the owners of queues and of retained frames deal.
struct Taker {
    wire::Taking taking;
    wire::ConsumerId id{};
    std::uint64_t since_ms =
        0; // On the wall clock, so that all owners pick the same exclusive one.

    auto operator<=>(const Taker&) const = default;
};

/// What a subscription asks for.
struct Interest {
    TenantId tenant = 0;
    std::string topic;
    ShardFilter shard;
    Claim claim = Claim::wait;
    std::string selector;
    std::string pattern;
    std::optional<Taker> taker{}; // Then no frames are forwarded for it.
    /// Of the topics that another gateway's wildcard can have from here.
    wire::Scope scope_min = wire::Scope::gateway;
    std::uint64_t maker = 0; // Of a temporary destination: its client's Access::identity.

    bool has_filter() const { return !selector.empty() || !pattern.empty(); }
    /// As a client names it.
    std::string given_topic() const {
        if (const auto named = wire::Destination::of(topic); named.kind != wire::Kind::topic) {
            return std::string(named.prefix_in(wire::uri_spelling)).append(named.bare_name);
        }
        return shard.takes_all() ? topic : topic + "." + std::to_string(shard.index);
    }
    std::uint64_t digest() const {
        return digest_of(digest_of(topic), shard, claim,
                         selector::Filter::digest_of(selector, pattern));
    }
    auto operator<=>(const Interest&) const = default;
};

class WildcardTrie;

/// All that a gateway or a worker wants. The control core builds it; workers only read it. Its
/// topics are spread over buckets, so that the next version can share all but the changed ones.
struct InterestSet {
    /// The interests in a topic that differ in their filters alone.
    struct Group {
        ShardFilter shard;
        Claim claim;
        wire::Scope scope_min;
        bool takes_all;
        bool is_vague; // It takes all for filters that are not ready yet.
        std::optional<selector::FilterSet> filters;

        auto key() const { return std::tuple(claim, shard, scope_min); }
    };

    struct Consumer : Taker {
        std::shared_ptr<const selector::Filter> filter; // Or null.
        wire::Scope scope_min;
    };
    struct Topic {
        TenantId tenant;
        std::string name;
        std::vector<Group> groups; // By their keys, so the strongest claims come first.
        std::vector<Consumer> consumers{};
        std::uint64_t digest = digest_of(name);
    };
    using Bucket = std::vector<std::shared_ptr<const Topic>>; // Sorted by key_of().
    using Key = std::pair<TenantId, std::string_view>;

    static Key key_of(const std::shared_ptr<const Topic>& topic) {
        return {topic->tenant, topic->name};
    }
    static std::size_t bucket_of(Key key) {
        return (std::hash<std::string_view>()(key.second) + key.first) % bucket_count;
    }

    /// The topic of just that name, and the wildcards that match it.
    using Found = std::pmr::vector<const Topic*>;

    const Topic* find(TenantId tenant, std::string_view name) const;
    /// Replaces `found`, and returns the work that it took.
    Work find_all(TenantId tenant, std::string_view name, Found& found) const;
    bool has(TenantId tenant, std::string_view name) const;
    bool has_any_topic_of(TenantId tenant, const Batch& batch) const;

    static constexpr std::size_t bucket_count = 64;
    std::array<std::shared_ptr<const Bucket>, bucket_count> buckets;
    std::shared_ptr<const WildcardTrie> wildcards; // Null if there are none.
    std::uint64_t consumers_version = 0;           // 0 if there are none.
};

} // namespace trunkline::dataplane
