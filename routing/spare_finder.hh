#pragma once

#include "routing/route_computer.hh"

namespace trunkline::routing {

/// Finds other paths for a route, so that no one relay or link can take them all.
///
/// A spare has no link that is down, metered or a backup, and no relay that drains or is marked
/// no-transit.
class SpareFinder {
public:
    using Hops = std::vector<NodeId>; // After the source, ending with the destination.

    SpareFinder(const RouteView& view, NodeId source) : view_(view), source_(source) {}

    /// The quickest path that shares no relay and no link with the route. If the route cuts every
    /// such path, two that share none with each other (Suurballe's problem). Or else none.
    std::vector<Hops> find(const Hops& route);

    /// Of all together; `no_path` if any may not be a spare.
    double weight_of(const std::vector<Hops>& spares) const;

private:
    /// Each node is two vertices, in and out, with an arc between them that one path can use. Arcs
    /// come in pairs, of which the odd one undoes the even one.
    struct Arc {
        std::size_t to;
        double weight;
        bool is_open;
    };

    bool may_use(NodeId from, const Edge& edge, NodeId destination) const;
    void build(NodeId destination, const Hops& avoided);
    void add_arc(std::size_t from, std::size_t to, double weight);
    bool add_path(NodeId destination);
    std::vector<Hops> paths_to(NodeId destination) const;

    const RouteView& view_;
    NodeId source_;
    std::vector<Arc> arcs_;
    std::vector<std::vector<std::size_t>> arcs_from_;
};

} // namespace trunkline::routing
