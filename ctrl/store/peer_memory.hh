#pragma once

#include "base/recent_set.hh"
#include "ctrl/mesh/advertiser.hh"
#include "ctrl/mesh/peers.hh"
#include "ctrl/store/recollection.hh"

namespace trunkline::ctrl {

/// Keeps in the store what the other gateways want, so that the next run holds frames for them
/// even if it cannot reach them. It also lets go of them, and advertises what the store has.
class PeerMemory {
public:
    using Memories = std::map<std::string, std::string>; // As Store::remember() takes them.

    PeerMemory(const Self& self, const Edges& edges, const Directory& directory, Peers& peers,
               Advertiser& advertiser, MeshOutput& output)
        : self_(self), edges_(edges), directory_(directory), peers_(peers), advertiser_(advertiser),
          output_(output) {}

    void restore(const Recollection& recollection);
    /// After the peers' poll.
    void poll(Time now);
    void on_summary(const storage::Summary& summary);

    /// On every gateway in reach. Returns why not, or nothing.
    std::string forget(const std::string& node);
    void on_forget(RunId neighbour, const proto::LinkMessage& message);

    /// What the store has yet to be told when the run ends.
    Memories last_memories(bool lost_nothing) const;

private:
    struct Unsaved {
        Memories memories;
        std::map<RunId, std::uint64_t> versions;
    };

    bool is_due(Time now) const;
    Unsaved unsaved() const;
    void save(Time now);
    void drop_frames_for(const std::string& node);
    void advertise();

    const Self& self_;
    const Edges& edges_;
    const Directory& directory_;
    Peers& peers_;
    Advertiser& advertiser_;
    MeshOutput& output_;

    proto::OwnPast past_;
    std::set<std::string> saved_; // The names that the store has a memory for.
    bool is_saving_ = false;
    bool has_failed_ = false;
    Time next_save_{};

    std::set<std::string> held_for_;
    std::set<std::string> owed_;
    std::set<std::string> dropping_;
    std::map<std::string, Time> forgotten_; // Until when that is advertised, once it is back.
    RecentSet floods_{256};
    std::uint64_t floods_begun_ = 0;
};

} // namespace trunkline::ctrl
