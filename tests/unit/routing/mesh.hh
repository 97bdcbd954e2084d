#pragma once

#include "routing/route_view.hh"

#include <map>

namespace trunkline::routing {

using Hops = std::vector<NodeId>;

/// A view in which both ends of a link say the same of it.
class Mesh {
public:
    /// Adds or replaces the link from `node` to `edge.peer`.
    void join(NodeId node, Edge edge) {
        const NodeId peer = edge.peer;
        edges_[node][peer] = edge;
        edge.peer = node;
        edge.is_no_transit = false; // That mark is one end's own.
        edges_[peer][node] = edge;
        advertise(node);
        advertise(peer);
    }

    /// Only `node` withdraws the link, as when its peer has not noticed yet.
    void cut(NodeId node, NodeId peer) {
        edges_[node].erase(peer);
        advertise(node);
    }

    RouteView view;

private:
    void advertise(NodeId node) {
        std::vector<Edge> edges;
        for (const auto& [peer, edge] : edges_[node]) {
            edges.push_back(edge);
        }
        view.set(node, edges);
    }

    std::map<NodeId, std::map<NodeId, Edge>> edges_;
};

} // namespace trunkline::routing
