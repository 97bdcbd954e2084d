#include "dataplane/match/interest.hh"

#include "dataplane/match/wildcard_trie.hh"

#include <algorithm>

namespace trunkline::dataplane {

const InterestSet::Topic* InterestSet::find(TenantId tenant, std::string_view name) const {
    const Key key{tenant, name};
    const Bucket* bucket = buckets[bucket_of(key)].get();
    if (bucket == nullptr) {
        return nullptr;
    }
    const auto found = std::ranges::lower_bound(*bucket, key, {}, key_of);
    return found != bucket->end() && key_of(*found) == key ? found->get() : nullptr;
}

Work InterestSet::find_all(TenantId tenant, std::string_view name, Found& found) const {
    constexpr Work work_per_look = 40;
    found.clear();
    if (const Topic* const topic = find(tenant, name)) {
        found.push_back(topic);
    }
    if (!wildcards) {
        return work_per_look;
    }
    const std::size_t looks = wildcards->search(tenant, name, [&](const Topic& topic) {
        found.push_back(&topic);
        return true;
    });
    // Several alternatives of one wildcard can match.
    std::ranges::sort(found, {},
                      [](const Topic* topic) { return std::pair(topic->digest, topic); });
    found.erase(std::ranges::unique(found).begin(), found.end());
    return work_per_look * static_cast<Work>(1 + looks);
}

bool InterestSet::has(TenantId tenant, std::string_view name) const {
    bool is_found = find(tenant, name) != nullptr;
    if (!is_found && wildcards) {
        wildcards->search(tenant, name, [&](const Topic&) { return !(is_found = true); });
    }
    return is_found;
}

bool InterestSet::has_any_topic_of(TenantId tenant, const Batch& batch) const {
    bool found = false;
    batch.for_each_span([&](const Batch::Span& span) { found = found || has(tenant, span.topic); });
    return found;
}

} // namespace trunkline::dataplane
