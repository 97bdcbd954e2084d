#include "ctrl/mesh/spares.hh"

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

constexpr Duration kept_for = 10min;
constexpr Duration probed_for = 5s;
constexpr Duration spare_probe_spacing = 2s;
/// Each destination needs a search of its own, and a large mesh's view changes all the time.
constexpr Duration choice_spacing = 200ms;

} // namespace

void Spares::follow(RunId destination, const std::vector<RunId>& route,
                    const dataplane::PeerTraffic& traffic, Time now) {
    const Config& config = self_.config;
    std::uint64_t frames = 0;
    for (unsigned shard = 0; shard < std::max<unsigned>(config.dataplane_shards, config.workers);
         ++shard) {
        frames += traffic.at(shard).sent.frames.get();
    }
    Entry& entry = entries_[destination];
    entry.sent_at = std::exchange(entry.frames, frames) != frames ? now : entry.sent_at;
    // A twin needs its spare from the first frame on.
    const bool is_wanted =
        (entry.sent_at != Time{} && now - entry.sent_at < kept_for) ||
        (!config.net_twin_topics.empty() && directory_.find(destination)->interests->bytes() > 0);
    if (is_wanted ? entry.route != route : !entry.route.empty()) {
        entry.route = is_wanted ? route : std::vector<RunId>();
        entry.is_stale = true;
    }
}

bool Spares::poll(Time now, bool has_view_changed) {
    std::erase_if(entries_,
                  [this](const auto& entry) { return directory_.find(entry.first) == nullptr; });
    is_view_new_ |= has_view_changed;
    const bool reviews_all = now >= next_choice_ && std::exchange(is_view_new_, false);
    next_choice_ = reviews_all ? now + choice_spacing : next_choice_;
    bool has_changed = false;
    for (auto& [destination, entry] : entries_) {
        if (entry.is_stale || reviews_all) {
            has_changed |= choose(entry);
        }
        if (entry.sent_at == Time{} || now - entry.sent_at > probed_for) {
            entry.answers.reset();
        } else if (now >= entry.next_probe) {
            probe(destination, entry, now);
        }
    }
    return has_changed;
}

/// Returns whether its paths have changed. Like a route, they are kept within the hysteresis.
bool Spares::choose(Entry& entry) const {
    routing::SpareFinder finder(directory_.view(), self_.run);
    Paths best = entry.route.empty() ? Paths{} : finder.find(entry.route);
    const bool is_kept = !std::exchange(entry.is_stale, false) &&
                         best.size() == entry.paths.size() &&
                         finder.weight_of(entry.paths) <=
                             finder.weight_of(best) + self_.config.net_route_hysteresis_ms;
    if (is_kept || best == entry.paths) {
        return false;
    }
    entry.paths = std::move(best);
    entry.answers.reset();
    entry.next_probe = {};
    return true;
}

void Spares::probe(RunId destination, Entry& entry, Time now) {
    entry.next_probe = now + spare_probe_spacing;
    for (const std::vector<RunId>& path : entry.paths) {
        const auto record = [this, destination,
                             path](const std::optional<MessageRouter::Echo>& echo) {
            const auto found = entries_.find(destination);
            if (found != entries_.end() && std::ranges::count(found->second.paths, path) > 0) {
                found->second.answers = echo.has_value();
            }
        };
        message_router_.ping(path, MessageRouter::Purpose::spare, now, record);
    }
}

// A copy must carry its whole path.
bool Spares::may_copy_to(RunId destination) const {
    const Directory::Entry* const entry = directory_.find(destination);
    return self_.config.net_source_routing && entry != nullptr && entry->advert &&
           entry->advert->takes_copies();
}

std::vector<dataplane::Spare> Spares::table_for(RunId destination) const {
    std::vector<dataplane::Spare> spares;
    if (const auto found = entries_.find(destination);
        found != entries_.end() && may_copy_to(destination)) {
        for (const std::vector<RunId>& path : found->second.paths) {
            spares.push_back(
                {path,
                 {path.rbegin() + 1, path.rend()},
                 std::chrono::duration_cast<Duration>(directory_.rtt_ms_along(path) * 1ms)});
        }
    }
    return spares;
}

Spares::Paths Spares::paths_to(RunId destination, const std::vector<RunId>& route) const {
    const auto found = entries_.find(destination);
    return !may_copy_to(destination) ? Paths{}
           : found != entries_.end() && found->second.route == route
               ? found->second.paths
               : routing::SpareFinder(directory_.view(), self_.run).find(route);
}

std::optional<bool> Spares::answers(RunId destination) const {
    const auto found = entries_.find(destination);
    return found != entries_.end() ? found->second.answers : std::nullopt;
}

} // namespace trunkline::ctrl
