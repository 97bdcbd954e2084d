#pragma once

#include "dataplane/notices.hh"

#include <map>
#include <unordered_set>

namespace trunkline::dataplane {

/// Tells the control core, once each, which topics a run has published on. If that run crashes,
/// their subscribers are the ones to be told.
class TopicLog {
public:
    TopicLog(NoticeSink& control, std::pmr::memory_resource* memory)
        : control_(control), seen_(memory) {}

    void note(wire::RunId run, TenantId tenant, const Batch& batch) {
        auto& seen = seen_[run];
        batch.for_each_span([&](const Batch::Span& span) {
            if (seen.size() > published_topics_max ||
                seen.contains(digest_of(tenant, span.topic)) ||
                wire::scope_of(span.topic) == wire::Scope::gateway) {
                return;
            }
            for (const std::uint64_t digest : wire::digests_of(span.topic, tenant)) {
                if (seen.insert(digest).second) {
                    control_.notify(notice::Published{run, digest});
                }
            }
        });
    }

    void on_new_table(const ForwardingTable& table, wire::RunId own) {
        std::erase_if(seen_, [&](const auto& entry) {
            return entry.first != own && table.find(entry.first) == nullptr;
        });
    }

private:
    NoticeSink& control_;
    std::pmr::map<wire::RunId, std::pmr::unordered_set<std::uint64_t>> seen_;
};

} // namespace trunkline::dataplane
