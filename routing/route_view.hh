#pragma once

#include "wire/bundle.hh"

#include <functional>
#include <unordered_map>
#include <vector>

namespace trunkline::routing {

/// Nodes are runs, not names, so what a restarted gateway said in its last life cannot mislead.
using NodeId = wire::RunId;

/// What one end says of a link.
struct Edge {
    NodeId peer = 0;
    double rtt_ms = 0;
    double loss = 0;
    bool is_down = false; // Its control connections work, and its lanes do not.
    bool is_backup = false;
    bool is_no_transit = false;      // This end relays nothing to or from the link.
    bool is_peer_no_transit = false; // Nor does the other. Only the view knows this.
    bool sheds = false;
    bool is_draining = false; // This end is about to stop.
    bool is_metered = false;

    bool operator==(const Edge&) const = default;
};

/// The mesh as an undirected graph. A link exists only while both ends advertise it; it has the
/// lower of their round-trip times, the higher loss, and is down, a backup, metered or shedding
/// if either says so.
class RouteView {
public:
    using Slot = std::uint32_t;

    struct Link {
        Slot slot; // Of `edge.peer`.
        Edge edge;
    };

    /// Returns whether anything changed.
    bool set(NodeId node, std::vector<Edge> edges);
    void erase(NodeId node);

    std::optional<Slot> slot_of(NodeId node) const;
    const Link* link(Slot from, NodeId to) const;

    /// Visits the edges of a path, as far as they exist.
    template <typename Visit>
    void walk(NodeId source, const std::vector<NodeId>& hops, Visit visit) const {
        std::optional<Slot> slot = slot_of(source);
        for (auto hop = hops.begin(); slot && hop != hops.end(); ++hop) {
            const Link* next = link(*slot, *hop);
            slot = next != nullptr ? std::optional(next->slot) : std::nullopt;
            if (next != nullptr) {
                visit(next->edge);
            }
        }
    }

    /// The sum over those edges.
    double rtt_ms_along(NodeId source, const std::vector<NodeId>& hops) const;

    bool is_metered_along(NodeId source, const std::vector<NodeId>& hops) const;

    /// Visits each node that links of any kind lead to, with the first hop of such a way.
    void for_each_connected(NodeId source,
                            const std::function<void(NodeId node, NodeId first_hop)>& visit) const;

    // Slots are dense, for Dijkstra's arrays. A free one has node 0 and no links.
    std::size_t slots() const { return nodes_.size(); }
    NodeId node_at(Slot slot) const { return nodes_[slot].id; }
    const std::vector<Link>& links_at(Slot slot) const { return nodes_[slot].links; }

private:
    struct Node {
        NodeId id = 0;
        std::vector<Edge> advertised;
        std::vector<Link> links;
    };

    void unlink(Slot slot);

    std::vector<Node> nodes_;
    std::vector<Slot> free_;
    std::unordered_map<NodeId, Slot> slots_;
};

} // namespace trunkline::routing
