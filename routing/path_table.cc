#include "routing/path_table.hh"

#include <utility>

namespace trunkline::routing {

const Path* PathTable::find(NodeId destination) const {
    const auto found = paths_.find(destination);
    return found != paths_.end() ? &found->second : nullptr;
}

bool PathTable::update(const RouteView& view, NodeId source, const std::set<NodeId>& fresh) {
    const std::optional<RouteView::Slot> start = view.slot_of(source);
    if (!start) {
        return !std::exchange(paths_, {}).empty();
    }
    computer_.compute(view, *start, policy_.metric, policy_.traffic);

    bool has_changed = false;
    std::size_t reachable = 0;
    for (RouteView::Slot slot = 0; slot < view.slots(); ++slot) {
        const double best = computer_.weight_to(slot);
        if (slot == *start || best == no_path) {
            continue;
        }
        ++reachable;
        Path& path = paths_[view.node_at(slot)];
        const bool carried_data = path.carries_data();
        computer_.path_to(view, slot, best_hops_);
        const double margin_ms = !fresh.contains(view.node_at(slot))    ? policy_.margin_ms
                                 : best_hops_.size() < path.hops.size() ? 0
                                                                        : policy_.margin_ms / 4;
        if (path.hops == best_hops_) {
            path.weight = best;
        } else if (!should_keep(view, *start, path, best, margin_ms)) {
            path.hops = best_hops_;
            path.weight = best;
            has_changed = true;
        }
        has_changed |= path.carries_data() != carried_data;
    }
    if (paths_.size() > reachable) {
        has_changed = true;
        std::erase_if(paths_, [&](const auto& entry) {
            const auto slot = view.slot_of(entry.first);
            return !slot || computer_.weight_to(*slot) == no_path;
        });
    }
    return has_changed;
}

bool PathTable::should_keep(const RouteView& view, RouteView::Slot source, Path& held, double best,
                            double margin_ms) const {
    // Summed apart, as the first hop would: a difference could round a tie down to "nearer".
    double first = 0;
    double onward = 0;
    RouteView::Slot slot = source;
    for (const NodeId hop : held.hops) {
        const RouteView::Link* link = view.link(slot, hop);
        const bool starts_here = slot == source && policy_.traffic == Traffic::own;
        if (link == nullptr || (link->edge.is_no_transit && !starts_here) ||
            (link->edge.is_peer_no_transit && hop != held.hops.back())) {
            return false;
        }
        (slot == source ? first : onward) += weight_of(link->edge, policy_.metric);
        onward += slot == source ? 0 : toll_of(link->edge);
        slot = link->slot;
    }
    held.weight = first + onward;
    return !held.hops.empty() && held.weight <= best + margin_ms &&
           (!policy_.is_hop_by_hop || onward < best);
}

} // namespace trunkline::routing
