#include "routing/spare_finder.hh"

#include <deque>
#include <utility>

namespace trunkline::routing {
namespace {

/// Less is rounding, which must not make a cycle of arcs and their opposites look negative.
constexpr double gain_min = 1e-6;

std::size_t way_in(RouteView::Slot slot) {
    return 2 * std::size_t{slot};
}

std::size_t way_out(RouteView::Slot slot) {
    return way_in(slot) + 1;
}

} // namespace

std::vector<SpareFinder::Hops> SpareFinder::find(const Hops& route) {
    const NodeId destination = route.back();
    if (!view_.slot_of(source_) || !view_.slot_of(destination)) {
        return {};
    }
    build(destination, route);
    bool is_found = add_path(destination);
    if (!is_found && route.size() > 2) { // One relay cannot be on both of two disjoint paths.
        build(destination, {});
        is_found = add_path(destination);
        is_found = is_found && add_path(destination);
    }
    std::vector<Hops> spares = is_found ? paths_to(destination) : std::vector<Hops>();
    return weight_of(spares) < no_path ? spares : std::vector<Hops>();
}

double SpareFinder::weight_of(const std::vector<Hops>& spares) const {
    double weight = 0;
    for (const Hops& hops : spares) {
        NodeId at = source_;
        view_.walk(source_, hops, [&](const Edge& edge) {
            const bool is_allowed = may_use(std::exchange(at, edge.peer), edge, hops.back());
            weight += is_allowed ? routing::weight_of(edge, Metric::latency) : no_path;
        });
        weight += at == hops.back() && hops.size() <= wire::waypoints_max + 1 ? 0 : no_path;
    }
    return weight;
}

bool SpareFinder::may_use(NodeId from, const Edge& edge, NodeId destination) const {
    return !edge.is_down && !edge.is_metered && !edge.is_backup &&
           (from == source_ || (!edge.is_no_transit && !edge.is_draining)) &&
           (edge.peer == destination || !edge.is_peer_no_transit);
}

void SpareFinder::build(NodeId destination, const Hops& avoided) {
    arcs_.clear();
    arcs_from_.assign(2 * view_.slots(), {});
    for (RouteView::Slot slot = 0; slot < view_.slots(); ++slot) {
        const NodeId node = view_.node_at(slot);
        if (node != source_ && node != destination && std::ranges::count(avoided, node) == 0) {
            add_arc(way_in(slot), way_out(slot), 0);
        }
        for (const RouteView::Link& link : view_.links_at(slot)) {
            const bool is_avoided =
                node == source_ && !avoided.empty() && link.edge.peer == avoided.front();
            if (!is_avoided && may_use(node, link.edge, destination)) {
                add_arc(way_out(slot), way_in(link.slot),
                        routing::weight_of(link.edge, Metric::latency));
            }
        }
    }
}

void SpareFinder::add_arc(std::size_t from, std::size_t to, double weight) {
    arcs_from_[from].push_back(arcs_.size());
    arcs_.push_back({to, weight, true});
    arcs_from_[to].push_back(arcs_.size());
    arcs_.push_back({from, -weight, false});
}

// By Bellman and Ford, since an arc that undoes part of the first path has a negative weight.
bool SpareFinder::add_path(NodeId destination) {
    const std::size_t start = way_out(*view_.slot_of(source_));
    const std::size_t goal = way_in(*view_.slot_of(destination));
    std::vector<double> weights(arcs_from_.size(), no_path);
    std::vector<std::size_t> last_arcs(arcs_from_.size());
    std::vector<bool> is_waiting(arcs_from_.size());
    weights[start] = 0;
    for (std::deque waiting{start}; !waiting.empty(); waiting.pop_front()) {
        const std::size_t from = waiting.front();
        is_waiting[from] = false;
        for (const std::size_t index : arcs_from_[from]) {
            const Arc& arc = arcs_[index];
            if (arc.is_open && weights[from] + arc.weight + gain_min < weights[arc.to]) {
                weights[arc.to] = weights[from] + arc.weight;
                last_arcs[arc.to] = index;
                if (!is_waiting[arc.to]) {
                    is_waiting[arc.to] = true;
                    waiting.push_back(arc.to);
                }
            }
        }
    }
    for (std::size_t at = goal; weights[goal] < no_path && at != start;) {
        arcs_[last_arcs[at]].is_open = false;
        Arc& opposite = arcs_[last_arcs[at] ^ 1U];
        opposite.is_open = true;
        at = opposite.to;
    }
    return weights[goal] < no_path;
}

std::vector<SpareFinder::Hops> SpareFinder::paths_to(NodeId destination) const {
    const auto is_used = [this](std::size_t index) {
        return index % 2 == 0 && !arcs_[index].is_open;
    };
    std::vector<Hops> paths;
    for (std::size_t index : arcs_from_[way_out(*view_.slot_of(source_))]) {
        if (!is_used(index)) {
            continue;
        }
        for (Hops& hops = paths.emplace_back();;) {
            const auto slot = static_cast<RouteView::Slot>(arcs_[index].to / 2);
            if (hops.emplace_back(view_.node_at(slot)) == destination) {
                break;
            }
            index = *std::ranges::find_if(arcs_from_[way_out(slot)], is_used);
        }
    }
    return paths;
}

} // namespace trunkline::routing
