#include "dataplane/publish/unwanted_log.hh"

namespace trunkline::dataplane {

UnwantedLog::Topics& UnwantedLog::topics_of(TenantId tenant) {
    if (by_tenant_.size() == UnwantedTopic::tenants_max && !by_tenant_.contains(tenant)) {
        by_tenant_.erase(std::ranges::min_element(
            by_tenant_, {}, [](const auto& entry) { return entry.second.front().last_at; }));
    }
    return by_tenant_[tenant];
}

void UnwantedLog::note(TenantId tenant, const Batch& batch, Time now) {
    Topics& topics = topics_of(tenant);
    batch.for_each_span([&](const Batch::Span& span) {
        auto found = std::ranges::find_if(topics, [&](const UnwantedTopic& known) {
            return wire::is_same_topic(known.name.view(), span.topic);
        });
        if (found == topics.end()) {
            if (topics.size() < UnwantedTopic::per_tenant_max) {
                topics.emplace_back();
            }
            *--found = {tenant, TopicName(span.topic)};
        }
        found->frames = (found->is_recent(now) ? found->frames : 0) + span.frames;
        found->last_at = now;
        topics.splice(topics.begin(), topics, found);
    });
}

void UnwantedLog::list(command::ListUnwanted& list) const {
    for (const auto& [tenant, topics] : by_tenant_) {
        if (tenant != list.only_tenant.value_or(tenant)) {
            continue;
        }
        for (const UnwantedTopic& topic : topics) {
            if (list.topics.size() < list.topics.capacity()) {
                list.topics.push_back(topic);
            }
        }
    }
}

} // namespace trunkline::dataplane
