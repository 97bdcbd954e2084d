#pragma once

#include "routing/route_computer.hh"

#include <set>

namespace trunkline::routing {

struct Path {
    std::vector<NodeId> hops; // After the source, ending with the destination.
    double weight = no_path;

    bool carries_data() const { return weight < weight_of_down; }
};

/// The chosen path to every destination. A path is kept until it dies, or until another is better
/// by more than the margin.
class PathTable {
public:
    struct Policy {
        Metric metric = Metric::latency;
        double margin_ms = 10;
        Traffic traffic = Traffic::own;

        /// Set when only the first hop is obeyed. A path is then kept only while that hop is nearer
        /// the destination than we are; otherwise two gateways could each hold on to the other.
        bool is_hop_by_hop = false;
    };

    explicit PathTable(Policy policy) : policy_(policy) {}

    /// For the next update().
    void set_policy(Policy policy) { policy_ = policy; }

    /// Returns whether any path changed, or began or ceased to carry data.
    ///
    /// Links to a `fresh` destination may still be coming up, and the order in which they do
    /// should not decide. Its path gives way to a shorter one that is no worse, and by a quarter of
    /// the margin to any other.
    bool update(const RouteView& view, NodeId source, const std::set<NodeId>& fresh = {});

    /// Null if there is none.
    const Path* find(NodeId destination) const;

private:
    bool should_keep(const RouteView& view, RouteView::Slot source, Path& held, double best,
                     double margin_ms) const;

    Policy policy_;
    RouteComputer computer_;
    std::unordered_map<NodeId, Path> paths_;
    std::vector<NodeId> best_hops_;
};

} // namespace trunkline::routing
