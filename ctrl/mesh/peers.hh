#pragma once

#include "base/recent_set.hh"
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

        Time met_at{};
        std::optional<Time> alive_at; // It has answered a ping that left then.
        Time next_ping{};

        Leaving leaving = Leaving::no;
        bool sheds = false;
        double told_rtt_ms = 0;              // In the newest table.
        TopicSet crash_topics;               // As its successor tells them.
        std::uint64_t interests_version = 0; // In the newest table, with its selectors parsed.
        std::uint64_t saved_version = 0;     // In the store.
        bool is_heir = false;                // See dataplane::Destination.
        bool was_reached = false;            // In this run of ours.
        bool has_forgotten_us = false;
    };

    Peers(const Self& self, const Edges& edges, Directory& directory, const Router& router,
          MessageRouter& message_router, MeshOutput& output)
        : self_(self), edges_(edges), directory_(directory), router_(router),
          message_router_(message_router), output_(output) {}

    /// Follows the router and the clock. Returns whether the table would differ.
    bool poll(Time now, bool has_view_changed);

    void on_goodbye(RunId run, bool lost_nothing);

    /// Makes a peer of one that is known only from memory. Null if there is no room.
    Peer* recall(const proto::Remembered& remembered);
    void note_saved(RunId run, std::uint64_t version);
    /// Ends the runs of that name, if all are out of reach. Returns whether there were any.
    bool forget(const std::string& name);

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
    bool age(Peer& peer, bool has_path, Time now);
    bool is_later(RunId run, const Peer& other) const;
    void ping_namesakes(Time now);
    const proto::Advert* successor_of(RunId run) const;
    static bool has_shown_life(const Peer& peer, const Directory::Entry& entry);
    void forget_ended_runs();
    void end(RunId run, bool lost_nothing, bool is_certain);
    void remove(RunId run, bool is_certain);
    void announce_loss(RunId run, const Peer& peer,
                       wire::GapCause cause = wire::GapCause::origin_lost);
    void hear(RunId run, Peer& peer, const proto::Advert& advert);
    bool names_us(const google::protobuf::RepeatedField<std::uint64_t>& hashes) const;
    void name(RunId run, const std::string& name);
    dataplane::Destination describe(RunId run, Peer& peer);

    const Self& self_;
    const Edges& edges_;
    Directory& directory_;
    const Router& router_;
    MessageRouter& message_router_;
    MeshOutput& output_;
    LostOrigins lost_{output_};
    std::map<RunId, Peer> peers_;
    std::multimap<std::string, RunId>
        by_name_; // The runs of a name are in the order in which we met them.
    std::deque<std::string> left_cleanly_; // And not back yet.
    RecentSet ended_{1024};
    Time started_at_ = never;
    bool has_changed_ = false;
};

} // namespace trunkline::ctrl
