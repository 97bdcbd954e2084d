#pragma once

#include "ctrl/mesh/directory.hh"
#include "ctrl/mesh/message_router.hh"
#include "routing/spare_finder.hh"

namespace trunkline::ctrl {

/// The spare paths to the gateways that we send frames to. While frames go, it probes those paths,
/// which keeps their links measured and shows a dead one. Call follow() for each peer, then poll().
class Spares {
public:
    using Paths = std::vector<routing::SpareFinder::Hops>;

    Spares(const Self& self, const Directory& directory, MessageRouter& message_router)
        : self_(self), directory_(directory), message_router_(message_router) {}

    /// `route` is empty while there is none.
    void follow(RunId destination, const std::vector<RunId>& route,
                const dataplane::PeerTraffic& traffic, Time now);
    /// Returns whether any has changed.
    bool poll(Time now, bool has_view_changed);

    std::vector<dataplane::Spare> table_for(RunId destination) const;
    /// Those in use, or else those that would be.
    Paths paths_to(RunId destination, const std::vector<RunId>& route) const;
    /// Whether the last probe came back. Nothing if none is being sent.
    std::optional<bool> answers(RunId destination) const;

private:
    struct Entry {
        std::vector<RunId> route;
        Paths paths;
        bool is_stale = false;
        std::uint64_t frames = 0;
        Time sent_at{};
        Time next_probe{};
        std::optional<bool> answers;
    };

    bool may_copy_to(RunId destination) const;
    bool choose(Entry& entry) const;
    void probe(RunId destination, Entry& entry, Time now);

    const Self& self_;
    const Directory& directory_;
    MessageRouter& message_router_;
    std::map<RunId, Entry> entries_;
    bool is_view_new_ = false;
    Time next_choice_{};
};

} // namespace trunkline::ctrl
