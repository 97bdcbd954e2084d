#pragma once

#include "ctrl/mesh/lost_origins.hh"
#include "ctrl/mesh/router.hh"

namespace trunkline::ctrl {

/// The gateways that we can reach or once could, and the Reach of each. Call poll() after the
/// router's, and build_table() for the workers when it returns true.
class Peers {
public:
    struct Peer {
        dataplane::Reach reach = dataplane::Reach::interrupted;
        Time no_route_since{};
        std::vector<RunId> path; // The last that carried data.
        std::uint64_t path_changes = 0;
        std::shared_ptr<dataplane::PeerTraffic> traffic =
            std::make_shared<dataplane::PeerTraffic>();

        Leaving leaving = Leaving::no;
        bool sheds = false;
        TopicSet crash_topics; // As its successor tells them.
        TopicSet told_topics;  // Whose subscribers have had a gap since it last had a route.
        std::uint64_t interests_version = 0; // In the newest table, with its selectors parsed.
    };

    Peers(const Self& self, const Edges& edges, Directory& directory, const Router& router,
          MeshOutput& output)
        : self_(self), edges_(edges), directory_(directory), router_(router), output_(output) {}

    /// Follows the router and the clock. Returns whether the table would differ.
    bool poll(Time now, bool has_view_changed);

    void on_goodbye(RunId run, bool lost_nothing) { end(run, lost_nothing, true); }

    /// All but what local subscribers want.
    dataplane::ForwardingTable build_table();

    const std::map<RunId, Peer>& all() const { return peers_; }

    /// The run that has this name now, or had it last.
    std::optional<RunId> named(const std::string& name) const;

private:
    bool is_usable(const routing::Path* path) const;
    bool is_our_past(const Directory::Entry& entry) const;
    Peer& meet(RunId run, const Directory::Entry& entry, Time now);
    bool follow(RunId run, Peer& peer, Time now, bool has_view_changed = true);
    bool age(RunId run, Peer& peer, Time now);
    void forget_ended_runs();
    void end(RunId run, bool lost_nothing, bool is_certain);
    void announce_loss(RunId run, Peer& peer);
    dataplane::Destination describe(RunId run, Peer& peer);

    const Self& self_;
    const Edges& edges_;
    Directory& directory_;
    const Router& router_;
    MeshOutput& output_;
    LostOrigins lost_{output_};
    std::map<RunId, Peer> peers_;
    std::multimap<std::string, RunId> by_name_;
    std::deque<std::string> left_cleanly_; // And not back yet.
    Time started_at_ = never;
    bool has_changed_ = false;
};

} // namespace trunkline::ctrl
