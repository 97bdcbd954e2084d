#include "ctrl/store/recollection.hh"

namespace trunkline::ctrl {

Recollection Recollection::of(storage::Store& store) {
    Recollection found{.gateways = store.recall(), .summary = store.summary()};
    for (const auto& [id, holder] : store.holders()) {
        if (holder.kind == storage::HolderKind::durable) {
            found.durables.push_back({holder.name, holder.terms});
        } else if (holder.kind != storage::HolderKind::gateway) {
            found.resumptions.emplace_back(
                dataplane::command::ResumeQueue{holder.kind,
                                                holder.tenant,
                                                holder.shard,
                                                holder.name,
                                                {holder.first, holder.end},
                                                holder.handed_until});
        } else if (holder.first < holder.end) {
            found.resumptions.emplace_back(
                dataplane::command::Resume{{holder.tenant, holder.shard},
                                           holder.name,
                                           {holder.first, holder.end},
                                           {holder.topics.begin(), holder.topics.end()}});
        }
    }
    return found;
}

} // namespace trunkline::ctrl
