#include "ctrl/mesh/advert_gate.hh"

namespace trunkline::ctrl {
namespace {

/// One at a time, so that a resting link costs the same in a mesh of any size.
constexpr Duration trickle_spacing = std::chrono::seconds(20);
constexpr Duration metered_trickle_spacing = std::chrono::minutes(5);
constexpr std::size_t withheld_max = 8192; // Twice what the directory holds.

} // namespace

bool AdvertGate::passes(const Edges::Edge& edge, AdvertChange change) {
    const int reasons_to_save = (edge.is_resting ? 1 : 0) + (edge.neighbour.is_metered ? 1 : 0);
    return static_cast<int>(change) >= reasons_to_save;
}

bool AdvertGate::lets_through(const Edges::Edge& edge, RunId advertiser, AdvertChange change) {
    auto& runs = withheld_[edge.neighbour.run].runs;
    if (passes(edge, change) || runs.size() == withheld_max) {
        runs.erase(advertiser);
        return true;
    }
    runs[advertiser] = std::max(runs[advertiser], change);
    return false;
}

void AdvertGate::poll(Time now, bool sends_all, const Send& send) {
    std::erase_if(withheld_,
                  [this](const auto& entry) { return edges_.find(entry.first) == nullptr; });
    for (auto& [neighbour, withheld] : withheld_) {
        const Edges::Edge& edge = *edges_.find(neighbour);
        auto& runs = withheld.runs;
        for (auto next = runs.begin(); (sends_all || !edge.is_resting) && next != runs.end();) {
            const bool is_sent = sends_all || passes(edge, next->second);
            if (is_sent) {
                send(neighbour, next->first);
            }
            next = is_sent ? runs.erase(next) : std::next(next);
        }
        const bool is_metered = edge.neighbour.is_metered;
        const Time due = now + (is_metered ? metered_trickle_spacing : trickle_spacing);
        withheld.next_trickle = runs.empty() ? never : std::min(withheld.next_trickle, due);
        if (now >= withheld.next_trickle && !(is_metered && edge.is_resting)) {
            const auto next = runs.upper_bound(withheld.last_sent);
            withheld.last_sent = runs.extract(next != runs.end() ? next : runs.begin()).key();
            withheld.next_trickle = never;
            send(neighbour, withheld.last_sent);
        }
    }
}

} // namespace trunkline::ctrl
