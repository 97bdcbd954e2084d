#pragma once

#include "ctrl/mesh/mesh_output.hh"
#include "routing/auto_tuner.hh"

#include <map>

namespace trunkline::ctrl {

/// This gateway's edges in the mesh's graph, one for each link. poll() measures them with echoes on
/// their lanes and tunes their lane counts, and describe() puts them in an advertisement.
///
/// An edge *rests* while it carries nothing and is no active flow's spare: its echoes are rare.
class Edges {
public:
    struct Edge {
        Neighbour neighbour;
        routing::LinkMetrics metrics;
        routing::AutoTuner tuner;
        bool is_on_trial; // Measured, but neither advertised nor used.
        std::vector<dataplane::LaneRef> lanes;

        std::size_t echoes = 0;
        Time last_echo{};
        bool awaits_echo = false;
        Time awake_until{};
        bool is_resting = false;
        bool has_new_lanes = false;
        bool is_holding = false;
        std::map<dataplane::TaskId, Time> answered; // When each lane's last answered echo left.

        bool carries_data() const { return !is_on_trial && !lanes.empty() && metrics.is_alive(); }
    };

    Edges(const Self& self, MeshOutput& output) : self_(self), output_(output) {}

    void add(const Neighbour& neighbour, Time now);
    void reconfigure(Time now);
    void remove(RunId neighbour) { edges_.erase(neighbour); }
    void set_lanes(RunId neighbour, std::vector<dataplane::LaneRef> lanes);
    void end_trial(RunId neighbour) { edges_.at(neighbour).is_on_trial = false; }
    /// Keeps it from resting for some seconds.
    void wake(RunId neighbour, Time now);
    void on_echo(const dataplane::notice::Echoed& echoed);

    /// `is_leaf` tells whether a neighbour has no other link. No measurement could move a route
    /// then.
    void poll(Time now, const std::function<bool(RunId)>& is_leaf);

    /// True if every link is measured, steady and without data.
    bool are_idle(Time now) const;

    const Edge* find(RunId neighbour) const;
    const std::map<RunId, Edge>& all() const { return edges_; }

    /// Sends to every neighbour but one.
    void flood(const proto::LinkMessage& message, RunId except) const;

    void describe(proto::Advert& advert) const;

private:
    static void settle_pace(Edge& edge, Time now);
    static Duration echo_interval(const Edge& edge, Time now);
    void send_echoes(Edge& edge, Time now);

    const Self& self_;
    MeshOutput& output_;
    std::map<RunId, Edge> edges_;
};

} // namespace trunkline::ctrl
