#pragma once

#include "ctrl/mesh/mesh_output.hh"

#include <set>

namespace trunkline::ctrl {

using FilterRef = std::shared_ptr<const dataplane::selector::Filter>;

/// Builds the InterestSet that workers read: add() and remove() interests, then take a snapshot(),
/// whose cost depends on the changes alone. A new filter is interpreted until the index of its
/// topic has been built again.
class InterestBook {
public:
    /// Only so many filters may be interpreted, or a worker would stall. Until the rest are
    /// indexed, an exact set lacks them, and a generous one takes every frame of their topic.
    enum class Manner : std::uint8_t { exact, generous };

    /// `on_change` says that snapshot() would differ.
    InterestBook(Manner manner, unsigned workers, MeshOutput& output,
                 std::function<void()> on_change)
        : manner_(manner), workers_(workers), output_(output), on_change_(std::move(on_change)) {}
    InterestBook(const InterestBook&) = delete;
    InterestBook& operator=(const InterestBook&) = delete;

    /// An interest whose filter is not ready yet takes all, or as a consumer nothing. Matches
    /// are reported by `id`.
    void add(std::uint32_t id, const dataplane::Interest& interest, FilterRef filter);
    void remove(std::uint32_t id, const dataplane::Interest& interest);

    bool empty() const { return topics_.empty(); }
    bool has_consumers() const { return !consumers_.empty(); }
    /// True if an exact snapshot() would lack it.
    bool defers(std::uint32_t id, const dataplane::Interest& interest) const;

    std::shared_ptr<const dataplane::InterestSet> snapshot();

private:
    using Ids = std::set<std::uint32_t>;
    using TopicKey = std::pair<dataplane::TenantId, std::string>;
    using GroupKey = std::tuple<dataplane::Claim, dataplane::ShardFilter, wire::Scope>;

    struct Group {
        std::size_t unfiltered = 0;
        std::size_t unready = 0;
        std::map<std::uint32_t, FilterRef> filters;
        std::shared_ptr<const dataplane::selector::FilterIndex> index;

        // How `filters` differs from the index.
        Ids interpreted;
        Ids deferred;
        Ids removed;

        std::optional<Ids> changed_while_indexing;
    };
    using Groups = std::map<GroupKey, std::shared_ptr<Group>>;

    static GroupKey key_of(const dataplane::Interest& interest) {
        return {interest.claim, interest.shard, interest.scope_min};
    }

    void note_change(const TopicKey& topic);
    void reindex(const TopicKey& topic, const std::shared_ptr<Group>& group);
    dataplane::InterestSet::Group describe(GroupKey key, const Group& group) const;
    std::shared_ptr<const dataplane::InterestSet::Topic> describe(const TopicKey& topic);

    Manner manner_;
    unsigned workers_;
    MeshOutput& output_;
    std::function<void()> on_change_;
    std::map<TopicKey, Groups> topics_;
    std::map<TopicKey, std::map<std::uint32_t, dataplane::InterestSet::Consumer>> consumers_;
    std::uint64_t consumers_version_ = 0;
    std::set<TopicKey> changed_;
    std::shared_ptr<const dataplane::InterestSet> set_ = std::make_shared<dataplane::InterestSet>();
};

/// Compiles an interest's filter, away from the control core.
void compile_filter(MeshOutput& output, const dataplane::Interest& interest,
                    std::weak_ptr<const void> owner,
                    std::function<void(const dataplane::selector::Filter::Compiled&)> done);

} // namespace trunkline::ctrl
