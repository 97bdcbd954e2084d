#include "routing/route_computer.hh"

namespace trunkline::routing {
namespace {

/// Never zero, so that every hop brings a bundle strictly nearer.
constexpr double weight_min = 0.01;

/// A lost packet costs about a round trip and a timer, for itself and for what waits behind it.
constexpr double recovery_ms = 50;
constexpr double delay_factor = 3;
/// Beyond this share, congestion control takes loss for congestion, and it costs rate as well.
constexpr double loss_tolerated = 0.02;
constexpr double rate_factor = 10;

} // namespace

double weight_of(const Edge& edge, Metric metric) {
    const double recoveries =
        delay_factor * edge.loss + rate_factor * std::max(edge.loss - loss_tolerated, 0.0);
    const double weight = metric == Metric::hops ? weight_of_hop
                                                 : std::max(edge.rtt_ms, weight_min) +
                                                       recoveries * (edge.rtt_ms + recovery_ms);
    return weight + (edge.is_backup ? weight_of_backup : 0) + (edge.is_down ? weight_of_down : 0);
}

void RouteComputer::compute(const RouteView& view, Slot source, Metric metric, Traffic traffic) {
    source_ = source;
    through_.assign(view.slots(), {});
    ends_.assign(view.slots(), {});
    through_[source].weight = ends_[source].weight = 0;
    heap_.assign(1, {0, source});
    while (!heap_.empty()) {
        std::ranges::pop_heap(heap_, std::greater());
        const auto [weight, slot] = heap_.back();
        heap_.pop_back();
        if (weight > through_[slot].weight) {
            continue;
        }
        const bool starts_here = slot == source && traffic == Traffic::own;
        for (const RouteView::Link& link : view.links_at(slot)) {
            if (link.edge.is_no_transit && !starts_here) {
                continue;
            }
            const double toll = slot == source ? 0 : toll_of(link.edge);
            const Label label{weight + weight_of(link.edge, metric) + toll, slot};
            if (label.weight < ends_[link.slot].weight) {
                ends_[link.slot] = label;
            }
            if (label.weight < through_[link.slot].weight && !link.edge.is_peer_no_transit) {
                through_[link.slot] = label;
                heap_.emplace_back(label.weight, link.slot);
                std::ranges::push_heap(heap_, std::greater());
            }
        }
    }
}

void RouteComputer::path_to(const RouteView& view, Slot destination,
                            std::vector<NodeId>& hops) const {
    hops.clear();
    if (destination == source_ || ends_[destination].weight == no_path) {
        return;
    }
    hops.push_back(view.node_at(destination));
    for (Slot slot = ends_[destination].previous; slot != source_; slot = through_[slot].previous) {
        hops.push_back(view.node_at(slot));
    }
    std::ranges::reverse(hops);
}

} // namespace trunkline::routing
