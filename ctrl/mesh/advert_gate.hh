#pragma once

#include "ctrl/mesh/advert_change.hh"
#include "ctrl/mesh/edges.hh"

#include <functional>

namespace trunkline::ctrl {

/// Keeps advertisements that say little off the links that rest or are metered. They follow when
/// the link wakes, or trickle through.
class AdvertGate {
public:
    using Send = std::function<void(RunId neighbour, RunId advertiser)>;

    explicit AdvertGate(const Edges& edges) : edges_(edges) {}

    /// If it does not, it remembers what it owes.
    bool lets_through(const Edges::Edge& edge, RunId advertiser, AdvertChange change);
    /// With `sends_all`, nothing stays behind.
    void poll(Time now, bool sends_all, const Send& send);

private:
    struct Withheld {
        std::map<RunId, AdvertChange> runs;
        RunId last_sent = 0;
        Time next_trickle = never;
    };

    static bool passes(const Edges::Edge& edge, AdvertChange change);

    const Edges& edges_;
    std::map<RunId, Withheld> withheld_; // By neighbour.
};

} // namespace trunkline::ctrl
