#include "dataplane/match/interest.hh"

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

bool InterestSet::has_any_topic_of(TenantId tenant, const Batch& batch) const {
    bool found = false;
    batch.for_each_span(
        [&](const Batch::Span& span) { found = found || find(tenant, span.topic) != nullptr; });
    return found;
}

} // namespace trunkline::dataplane
