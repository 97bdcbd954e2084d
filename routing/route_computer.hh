#pragma once

#include "routing/route_view.hh"

#include <limits>

namespace trunkline::routing {

enum class Metric : std::uint8_t { latency, hops };

/// Weights are milliseconds, with steps so large that no sum of lesser links reaches them.
inline constexpr double weight_of_hop = 1e3;
inline constexpr double weight_of_backup = 1e8;
inline constexpr double weight_of_draining = 1e10;
inline constexpr double weight_of_down = 1e12; // Such a path carries control messages alone.
inline constexpr double no_path = std::numeric_limits<double>::infinity();

double weight_of(const Edge& edge, Metric metric);

/// What a path pays for being relayed onto an edge. It may begin or end at a draining gateway.
inline double toll_of(const Edge& edge) {
    return edge.is_draining ? weight_of_draining : 0;
}

/// A gateway uses the links that it marks no-transit for its own traffic alone. So what it relays
/// can have other paths.
enum class Traffic : std::uint8_t { own, relayed };

/// Dijkstra's algorithm over a RouteView. It keeps its arrays from one run to the next.
class RouteComputer {
public:
    using Slot = RouteView::Slot;

    void compute(const RouteView& view, Slot source, Metric metric, Traffic traffic);

    double weight_to(Slot destination) const { return ends_[destination].weight; }

    /// The nodes after the source, ending with the destination. Empty if there is no path.
    void path_to(const RouteView& view, Slot destination, std::vector<NodeId>& hops) const;

private:
    struct Label {
        double weight = no_path;
        Slot previous = 0;
    };
    using Candidate = std::pair<double, Slot>;

    Slot source_ = 0;
    std::vector<Label> through_; // The best path that may go on from a node.
    std::vector<Label> ends_;    // The best that ends there, whose last link may be no-transit.
    std::vector<Candidate> heap_;
};

} // namespace trunkline::routing
