#include "ctrl/mesh/peers.hh"

namespace trunkline::ctrl {

using dataplane::Reach;

// The view can lag behind our own links by one advertisement.
bool Peers::is_usable(const routing::Path* path) const {
    if (path == nullptr || !path->carries_data()) {
        return false;
    }
    const Edges::Edge* first = edges_.find(path->hops.front());
    return first != nullptr && first->carries_data();
}

// Just after a restart, neighbours may still tell of our last run.
bool Peers::is_our_past(const Directory::Entry& entry) const {
    return entry.name == directory_.own().name &&
           entry.advertised_at < started_at_ + self_.config.net_route_advertise_interval;
}

bool Peers::poll(Time now, bool has_view_changed) {
    started_at_ = std::min(started_at_, now);
    std::vector<RunId> unknown;
    for (const auto& [run, entry] : directory_.entries()) {
        if (const auto peer = peers_.find(run); peer != peers_.end()) {
            has_changed_ |= follow(run, peer->second, now, has_view_changed);
            // Queues deal to the nearest consumer.
            const double told_ms = peer->second.told_rtt_ms;
            has_changed_ |=
                has_view_changed && entry.interests->has_consumers() &&
                peer->second.reach == Reach::routed &&
                std::abs(directory_.rtt_ms_along(peer->second.path) - told_ms) > 1 + told_ms / 4;
            if (entry.advert) {
                hear(run, peer->second, *entry.advert);
            }
        } else if (router_.path_to(run) != nullptr && !is_our_past(entry)) {
            follow(run, meet(run, entry, now), now);
        } else if (!entry.advert && run != self_.run && edges_.find(run) == nullptr) {
            unknown.push_back(run);
        }
    }
    for (const RunId run : unknown) {
        directory_.forget(run, false);
    }
    ping_namesakes(now);
    forget_ended_runs();
    lost_.poll([this](std::string_view node) {
        const Directory::Entry* entry = directory_.find(named(std::string(node)).value_or(0));
        return entry != nullptr && entry->advert && names_us(entry->advert->owed());
    });
    return std::exchange(has_changed_, false);
}

void Peers::note_saved(RunId run, std::uint64_t version) {
    if (const auto found = peers_.find(run); found != peers_.end()) {
        has_changed_ |=
            found->second.saved_version < directory_.find(run)->interests->durables_version();
        found->second.saved_version = version;
    }
}

bool Peers::follow(RunId run, Peer& peer, Time now, bool has_view_changed) {
    const routing::Path* path = router_.path_to(run);
    if (!is_usable(path)) {
        return age(peer, path != nullptr, now);
    }
    const bool has_same_path = peer.reach == Reach::routed && peer.path == path->hops;
    if (has_same_path && !has_view_changed) {
        return false;
    }
    const bool did_shed = std::exchange(peer.sheds, false);
    directory_.view().walk(self_.run, path->hops,
                           [&](const routing::Edge& edge) { peer.sheds |= edge.sheds; });
    if (has_same_path) {
        return peer.sheds != did_shed;
    }
    peer.reach = Reach::routed;
    peer.was_reached = true;
    peer.path_changes += !peer.path.empty() && peer.path != path->hops ? 1 : 0;
    peer.path = path->hops;
    return true;
}

bool Peers::age(Peer& peer, bool has_path, Time now) {
    const Config& config = self_.config;
    const Duration without_route = now - peer.no_route_since;
    // One that we know from memory gets the same time to bring up its lanes as one that is new.
    if (peer.reach == Reach::routed || (has_path && !std::exchange(peer.was_reached, true))) {
        peer.reach = Reach::interrupted;
        peer.no_route_since = now;
    } else if (peer.reach == Reach::interrupted && without_route >= config.unreachable_after) {
        peer.reach = Reach::unreachable;
    } else if (peer.reach == Reach::unreachable &&
               without_route >= config.unreachable_after + config.dataplane_session_wait) {
        peer.reach = Reach::abandoned;
    } else {
        return false;
    }
    return true;
}

std::optional<RunId> Peers::named(const std::string& name) const {
    std::optional<RunId> best;
    for (auto [next, last] = by_name_.equal_range(name); next != last; ++next) {
        if (!best || peers_.at(next->second).reach < peers_.at(*best).reach) {
            best = next->second;
        }
    }
    return best;
}

dataplane::Destination Peers::describe(RunId run, Peer& peer) {
    const Directory::Entry& entry = *directory_.find(run);
    if (peer.saved_version >= entry.interests->durables_version()) {
        peer.interests_version = entry.interests->parsed_version(entry.interests_version);
    }
    dataplane::Destination destination{.run = run,
                                       .name = dataplane::NodeName(entry.name),
                                       .is_in_our_region =
                                           entry.identity.region == self_.identity.region,
                                       .reach = peer.reach,
                                       .sheds = peer.sheds,
                                       .interests = entry.interests->snapshot(),
                                       .interests_version = entry.interests_version,
                                       .traffic = peer.traffic};
    destination.is_draining = peer.leaving != Leaving::no;
    destination.is_closing = peer.leaving == Leaving::closing;
    destination.is_heir = peer.is_heir;
    if (peer.reach == Reach::routed) {
        destination.path = peer.path;
        peer.told_rtt_ms = directory_.rtt_ms_along(peer.path);
        destination.round_trip =
            std::chrono::duration_cast<Duration>(peer.told_rtt_ms * std::chrono::milliseconds(1));
        destination.is_source_routed =
            self_.config.net_source_routing && peer.path.size() <= wire::waypoints_max + 1;
    }
    if (const routing::Path* transit = router_.transit_path_to(run); is_usable(transit)) {
        destination.transit_hop = transit->hops.front();
    }
    return destination;
}

dataplane::ForwardingTable Peers::build_table() {
    dataplane::ForwardingTable table;
    for (const auto& [run, edge] : edges_.all()) {
        if (edge.carries_data()) {
            table.hops.push_back(
                {run, edge.lanes,
                 std::min<std::size_t>(edge.neighbour.base_lanes, edge.lanes.size())});
        }
    }
    for (auto& [run, peer] : peers_) {
        table.destinations.push_back(describe(run, peer));
        table.has_durables |= directory_.find(run)->interests->has_durables();
    }
    return table;
}

} // namespace trunkline::ctrl
