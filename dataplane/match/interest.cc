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

InterestSet::Demand InterestSet::survey(unsigned worker, TenantId tenant, const Batch& batch,
                                        Picks& wanted, Picks* awaited) const {
    Demand demand;
    const auto pick = [&](const Group& group, std::uint32_t first, std::uint32_t count) {
        demand.wanted += count;
        demand.awaited += group.drops ? 0 : count;
        wanted.pick(first, count);
        if (awaited != nullptr && !group.drops) {
            awaited->pick(first, count);
        }
    };
    batch.for_each_span([&](const Batch::Span& span) {
        const Topic* topic = find(tenant, span.topic);
        if (topic == nullptr) {
            return;
        }
        // The group for all shards sorts first among its kind.
        if (const Group& first = topic->groups.front();
            first.takes_all && first.shard.takes_all()) {
            pick(first, span.first, span.frames);
            return;
        }
        span.for_each([&](const wire::Frame& frame, std::uint32_t index) {
            const selector::Subject subject{frame, batch.buffer->next.get()};
            const auto match = std::ranges::find_if(topic->groups, [&](const Group& group) {
                return group.shard.takes(frame) &&
                       (group.takes_all || group.filters->any_match(worker, subject));
            });
            if (match != topic->groups.end()) {
                pick(*match, index, 1);
            }
        });
    });
    return demand;
}

} // namespace trunkline::dataplane
