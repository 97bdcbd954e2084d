#include "ctrl/mesh/interest_book.hh"

#include "dataplane/match/wildcard_trie.hh"

namespace trunkline::ctrl {
namespace {

using dataplane::InterestSet;
using dataplane::selector::Filter;
using dataplane::selector::FilterEntry;
using dataplane::selector::FilterIndex;

constexpr std::size_t interpreted_max = 128;

/// No two books share a version, so workers can tell a change by the versions alone.
thread_local std::uint64_t last_consumers_version = 0;

} // namespace

void InterestBook::note_change(const TopicKey& topic) {
    changed_.insert(topic);
    on_change_();
}

void InterestBook::add(std::uint32_t id, const dataplane::Interest& interest, FilterRef filter) {
    const TopicKey topic{interest.tenant, interest.topic};
    if (interest.taker) {
        if (filter || !interest.has_filter()) {
            consumers_[topic][id] = {*interest.taker, std::move(filter), interest.scope_min};
            consumers_version_ = ++last_consumers_version;
        }
        return note_change(topic);
    }
    std::shared_ptr<Group>& group = topics_[topic][key_of(interest)];
    if (!group) {
        group = std::make_shared<Group>();
    }
    if (filter) {
        group->filters.emplace(id, std::move(filter));
        (group->interpreted.size() < interpreted_max ? group->interpreted : group->deferred)
            .insert(id);
        if (group->changed_while_indexing) {
            group->changed_while_indexing->insert(id);
        }
    } else {
        ++(interest.has_filter() ? group->unready : group->unfiltered);
    }
    note_change(topic);
}

void InterestBook::remove(std::uint32_t id, const dataplane::Interest& interest) {
    const TopicKey topic{interest.tenant, interest.topic};
    if (interest.taker) {
        if (consumers_[topic].erase(id); consumers_[topic].empty()) {
            consumers_.erase(topic);
        }
        consumers_version_ = ++last_consumers_version;
        return note_change(topic);
    }
    Groups& groups = topics_.at(topic);
    const auto found = groups.find(key_of(interest));
    Group& group = *found->second;
    if (group.filters.erase(id) > 0) {
        group.interpreted.erase(id);
        group.deferred.erase(id);
        group.removed.insert(id);
        if (group.changed_while_indexing) {
            group.changed_while_indexing->insert(id);
        }
    } else {
        --(interest.has_filter() ? group.unready : group.unfiltered);
    }
    if (group.filters.empty() && group.unfiltered + group.unready == 0) {
        groups.erase(found);
    }
    if (groups.empty()) {
        topics_.erase(topic);
    }
    note_change(topic);
}

bool InterestBook::defers(std::uint32_t id, const dataplane::Interest& interest) const {
    return !interest.taker && topics_.at({interest.tenant, interest.topic})
                                  .at(key_of(interest))
                                  ->deferred.contains(id);
}

void InterestBook::reindex(const TopicKey& topic, const std::shared_ptr<Group>& group) {
    struct Build {
        std::vector<FilterEntry> entries;
        std::shared_ptr<const FilterIndex> index;
    };
    const auto build = std::make_shared<Build>();
    build->entries.reserve(group->filters.size());
    for (const auto& [id, filter] : group->filters) {
        build->entries.push_back({id, filter});
    }
    group->changed_while_indexing.emplace();
    const auto work = [build, workers = workers_] {
        build->index = std::make_shared<FilterIndex>(std::move(build->entries), workers);
    };
    const auto done = [this, topic, build, &indexed = *group] {
        const Ids changed = *std::exchange(indexed.changed_while_indexing, std::nullopt);
        for (Ids* ids : {&indexed.interpreted, &indexed.deferred, &indexed.removed}) {
            std::erase_if(*ids, [&](std::uint32_t id) { return !changed.contains(id); });
        }
        indexed.index = build->index;
        note_change(topic);
    };
    output_.compile({topic.first, group, work, done});
}

InterestSet::Group InterestBook::describe(GroupKey key, const Group& group) const {
    const bool is_vague =
        group.unready > 0 || (manner_ == Manner::generous && !group.deferred.empty());
    const auto [claim, shard, scope_min] = key;
    InterestSet::Group described{shard, claim, scope_min, group.unfiltered > 0 || is_vague,
                                 is_vague};
    if (!group.filters.empty()) {
        std::vector<FilterEntry> added;
        added.reserve(group.interpreted.size());
        for (const std::uint32_t id : group.interpreted) {
            added.push_back({id, group.filters.at(id)});
        }
        described.filters.emplace(group.index, std::move(added),
                                  std::vector(group.removed.begin(), group.removed.end()),
                                  workers_);
    }
    return described;
}

std::shared_ptr<const InterestSet::Topic> InterestBook::describe(const TopicKey& topic) {
    InterestSet::Topic described{topic.first, topic.second};
    if (const auto found = topics_.find(topic); found != topics_.end()) {
        for (const auto& [key, group] : found->second) {
            if (!group->changed_while_indexing &&
                group->interpreted.size() + group->deferred.size() + group->removed.size() > 0) {
                reindex(topic, group);
            }
            described.groups.push_back(describe(key, *group));
        }
    }
    if (const auto found = consumers_.find(topic); found != consumers_.end()) {
        for (const auto& [id, consumer] : found->second) {
            described.consumers.push_back(consumer);
        }
    }
    return described.groups.empty() && described.consumers.empty()
               ? nullptr
               : std::make_shared<InterestSet::Topic>(std::move(described));
}

std::shared_ptr<const InterestSet> InterestBook::snapshot() {
    if (changed_.empty()) {
        return set_;
    }
    const auto next = std::make_shared<InterestSet>(*set_);
    std::array<InterestSet::Bucket*, InterestSet::bucket_count> copies{};
    std::shared_ptr<dataplane::WildcardTrie> wildcards;
    for (const TopicKey& topic : std::exchange(changed_, {})) {
        if (wire::is_wildcard(topic.second)) {
            if (!wildcards) {
                wildcards = std::make_shared<dataplane::WildcardTrie>(
                    set_->wildcards ? *set_->wildcards : dataplane::WildcardTrie());
            }
            wildcards->set(topic.first, topic.second, describe(topic));
            next->wildcards = wildcards->empty() ? nullptr : wildcards;
            continue;
        }
        const InterestSet::Key key{topic.first, topic.second};
        const std::size_t place = InterestSet::bucket_of(key);
        if (copies[place] == nullptr) {
            auto& shared = next->buckets[place];
            const auto copy =
                std::make_shared<InterestSet::Bucket>(shared ? *shared : InterestSet::Bucket());
            copies[place] = copy.get();
            shared = copy;
        }
        InterestSet::Bucket& bucket = *copies[place];
        const auto old = std::ranges::equal_range(bucket, key, {}, InterestSet::key_of);
        const auto position = bucket.erase(old.begin(), old.end());
        if (auto described = describe(topic)) {
            bucket.insert(position, std::move(described));
        }
    }
    next->consumers_version = has_consumers() ? consumers_version_ : 0;
    return set_ = next;
}

void compile_filter(MeshOutput& output, const dataplane::Interest& interest,
                    std::weak_ptr<const void> owner,
                    std::function<void(const Filter::Compiled&)> done) {
    const auto result = std::make_shared<Filter::Compiled>();
    output.compile(
        {interest.tenant, std::move(owner),
         [result, interest] { *result = Filter::compile(interest.selector, interest.pattern); },
         [result, use = std::move(done)] { use(*result); }, interest.pattern.empty()});
}

} // namespace trunkline::ctrl
