#pragma once

#include "ctrl/mesh/directory.hh"
#include "ctrl/mesh/message_router.hh"
#include "routing/path_table.hh"

namespace trunkline::ctrl {

/// Chooses the path to each gateway: by Dijkstra where the view has one, and otherwise the better
/// of the direct link and the way through the global. It probes all three end to end, when they
/// have changed and otherwise rarely.
class Router {
public:
    /// Round trips in milliseconds; nothing where a path is missing or did not answer.
    struct Probes {
        std::optional<double> direct;
        std::optional<double> via_global;
        std::optional<double> chosen;
        Time sent_at{};     // Of the last that came back through the global.
        double sum_ms = -1; // Of what the view said of the three then.
    };

    Router(const Self& self, const Edges& edges, const Directory& directory,
           MessageRouter& message_router);

    void reconfigure();

    /// Returns whether any path has changed.
    bool poll(Time now, bool has_view_changed);

    /// Null if there is none, not even one without lanes for control messages.
    const routing::Path* path_to(RunId destination) const;

    /// For bundles that we relay and that name no waypoints.
    const routing::Path* transit_path_to(RunId destination) const;

    /// Along path_to(). False if there is none.
    bool send(RunId destination, proto::RoutedMessage routed) const;

    Probes probes_of(RunId destination) const;
    std::optional<RunId> global() const;

private:
    bool update_fallbacks();
    std::optional<routing::Path> fallback_to(RunId destination, std::optional<RunId> parent) const;
    std::set<RunId> fresh_destinations(Time now);
    std::array<std::vector<RunId>, 3> routes_to_probe(RunId destination) const;
    void probe_next(Time now);
    void probe(RunId destination, const std::vector<RunId>& route,
               std::optional<double> Probes::* result, Time now);

    const Self& self_;
    const Edges& edges_;
    const Directory& directory_;
    MessageRouter& message_router_;
    routing::PathTable own_;
    routing::PathTable transit_;
    std::map<RunId, routing::Path> fallbacks_;
    std::map<RunId, Probes> probes_;
    struct Firsts {
        Time path = never;
        Time link = never;
    };
    std::map<RunId, Firsts> firsts_; // When each was first reached, and first linked.
    bool has_new_policy_ = false;
    RunId last_probed_ = 0;
    Time next_probe_{};
    Time next_routine_probe_{};
};

} // namespace trunkline::ctrl
