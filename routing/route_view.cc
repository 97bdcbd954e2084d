#include "routing/route_view.hh"

namespace trunkline::routing {
namespace {

Edge merge(const Edge& ours, const Edge& theirs) {
    return {ours.peer,
            std::min(ours.rtt_ms, theirs.rtt_ms),
            std::max(ours.loss, theirs.loss),
            ours.is_down || theirs.is_down,
            ours.is_backup || theirs.is_backup,
            ours.is_no_transit,
            theirs.is_no_transit,
            ours.sheds || theirs.sheds,
            ours.is_draining,
            ours.is_metered || theirs.is_metered};
}

} // namespace

bool RouteView::set(NodeId node, std::vector<Edge> edges) {
    const auto [entry, is_new] = slots_.try_emplace(node);
    if (is_new && free_.empty()) {
        entry->second = static_cast<Slot>(nodes_.size());
        nodes_.emplace_back();
    } else if (is_new) {
        entry->second = free_.back();
        free_.pop_back();
    } else if (nodes_[entry->second].advertised == edges) {
        return false;
    }
    const Slot slot = entry->second;
    unlink(slot);
    nodes_[slot].id = node;
    nodes_[slot].advertised = std::move(edges);

    for (const Edge& ours : nodes_[slot].advertised) {
        const std::optional<Slot> peer = slot_of(ours.peer);
        if (!peer || *peer == slot || link(slot, ours.peer) != nullptr) {
            continue;
        }
        const std::vector<Edge>& of_peer = nodes_[*peer].advertised;
        if (const auto theirs = std::ranges::find(of_peer, node, &Edge::peer);
            theirs != of_peer.end()) {
            nodes_[slot].links.push_back({*peer, merge(ours, *theirs)});
            nodes_[*peer].links.push_back({slot, merge(*theirs, ours)});
        }
    }
    return true;
}

void RouteView::erase(NodeId node) {
    if (const auto entry = slots_.extract(node)) {
        unlink(entry.mapped());
        nodes_[entry.mapped()] = {};
        free_.push_back(entry.mapped());
    }
}

void RouteView::unlink(Slot slot) {
    for (const Link& link : nodes_[slot].links) {
        std::erase_if(nodes_[link.slot].links,
                      [slot](const Link& back) { return back.slot == slot; });
    }
    nodes_[slot].links.clear();
}

std::optional<RouteView::Slot> RouteView::slot_of(NodeId node) const {
    const auto found = slots_.find(node);
    return found != slots_.end() ? std::optional(found->second) : std::nullopt;
}

double RouteView::rtt_ms_along(NodeId source, const std::vector<NodeId>& hops) const {
    double total = 0;
    walk(source, hops, [&](const Edge& edge) { total += edge.rtt_ms; });
    return total;
}

bool RouteView::is_metered_along(NodeId source, const std::vector<NodeId>& hops) const {
    bool is_metered = false;
    walk(source, hops, [&](const Edge& edge) { is_metered |= edge.is_metered; });
    return is_metered;
}

void RouteView::for_each_connected(NodeId source,
                                   const std::function<void(NodeId, NodeId)>& visit) const {
    const std::optional<Slot> start = slot_of(source);
    if (!start) {
        return;
    }
    std::vector<NodeId> first_hops(nodes_.size());
    std::vector<Slot> found{*start};
    for (std::size_t next = 0; next < found.size(); ++next) {
        for (const Link& onward : nodes_[found[next]].links) {
            if (onward.slot != *start && first_hops[onward.slot] == 0) {
                first_hops[onward.slot] = next == 0 ? onward.edge.peer : first_hops[found[next]];
                found.push_back(onward.slot);
                visit(onward.edge.peer, first_hops[onward.slot]);
            }
        }
    }
}

const RouteView::Link* RouteView::link(Slot from, NodeId to) const {
    for (const Link& link : nodes_[from].links) {
        if (link.edge.peer == to) {
            return &link;
        }
    }
    return nullptr;
}

} // namespace trunkline::routing
