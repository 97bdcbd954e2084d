#include "ctrl/store/recollection.hh"

namespace trunkline::ctrl {

Recollection Recollection::of(storage::Store& store) {
    Recollection found{.gateways = store.recall(), .summary = store.summary()};
    for (const auto& [id, holder] : store.holders()) {
        if (holder.kind == storage::HolderKind::durable) {
            found.durables.push_back({holder.name, holder.terms});
        } else if (holder.first < holder.end) {
            found.spools.push_back({{holder.tenant, holder.shard},
                                    holder.name,
                                    {holder.first, holder.end},
                                    {holder.topics.begin(), holder.topics.end()}});
        }
    }
    return found;
}

} // namespace trunkline::ctrl
