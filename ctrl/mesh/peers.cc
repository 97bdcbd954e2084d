#include "ctrl/mesh/peers.hh"

namespace trunkline::ctrl {
namespace {

using dataplane::Reach;

/// Gateways that were given up are remembered, in case the same run returns.
constexpr std::size_t abandoned_max = 1024;

} // namespace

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
            if (entry.advert && leaving_of(*entry.advert) > peer->second.leaving) {
                peer->second.leaving = leaving_of(*entry.advert);
                has_changed_ = true;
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
    forget_ended_runs();
    lost_.poll();
    return std::exchange(has_changed_, false);
}

Peers::Peer& Peers::meet(RunId run, const Directory::Entry& entry, Time now) {
    Peer& peer = peers_.emplace(run, Peer{.no_route_since = now}).first->second;
    peer.leaving = entry.advert ? leaving_of(*entry.advert) : Leaving::no;
    // It restarted out of our reach, so it has published without knowing what we want.
    if (std::erase(left_cleanly_, entry.name) > 0 && entry.had_published_when_met) {
        announce_loss(run, peer);
        lost_.tell_at_once(run);
    }
    by_name_.emplace(entry.name, run);
    has_changed_ = true;
    return peer;
}

bool Peers::follow(RunId run, Peer& peer, Time now, bool has_view_changed) {
    const routing::Path* path = router_.path_to(run);
    if (!is_usable(path)) {
        return age(run, peer, now);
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
    peer.told_topics = {};
    lost_.tell_at_once(run);
    peer.path_changes += !peer.path.empty() && peer.path != path->hops ? 1 : 0;
    peer.path = path->hops;
    return true;
}

bool Peers::age(RunId run, Peer& peer, Time now) {
    const Config& config = self_.config;
    const Duration without_route = now - peer.no_route_since;
    if (peer.reach == Reach::routed) {
        peer.reach = Reach::interrupted;
        peer.no_route_since = now;
    } else if (peer.reach == Reach::interrupted && without_route >= config.unreachable_after) {
        peer.reach = Reach::unreachable;
    } else if (peer.reach == Reach::unreachable &&
               without_route >= config.unreachable_after + config.dataplane_session_wait) {
        peer.reach = Reach::abandoned;
        announce_loss(run, peer);
    } else {
        return false;
    }
    return true;
}

// A run has ended when it is out of reach and another of its name has a route. Clocks play no part.
void Peers::forget_ended_runs() {
    std::vector<std::pair<Time, RunId>> missing;
    for (const auto& [run, peer] : peers_) {
        if (peer.reach != Reach::routed && router_.path_to(run) == nullptr &&
            edges_.find(run) == nullptr) {
            missing.emplace_back(peer.no_route_since, run);
        }
    }
    if (missing.empty()) {
        return;
    }
    std::map<std::string_view, const proto::Advert*> routed{{directory_.own().name, nullptr}};
    for (const auto& [run, peer] : peers_) {
        if (const Directory::Entry& entry = *directory_.find(run);
            peer.reach == Reach::routed && entry.advert) {
            routed.emplace(entry.name, &*entry.advert);
        }
    }
    std::ranges::sort(missing);
    std::size_t left = missing.size();
    for (const auto& [since, run] : missing) {
        const bool is_too_old = left-- > abandoned_max && peers_.at(run).reach == Reach::abandoned;
        const auto successor = routed.find(directory_.find(run)->name);
        if (is_too_old || successor != routed.end()) {
            if (const proto::Advert* advert =
                    successor != routed.end() ? successor->second : nullptr;
                advert != nullptr && advert->follows_crash()) {
                peers_.at(run).crash_topics.add_named(advert->earlier_topics());
            }
            end(run, false, false);
        }
    }
}

void Peers::end(RunId run, bool lost_nothing, bool is_certain) {
    auto peer = peers_.extract(run);
    if (peer && lost_nothing) {
        left_cleanly_.push_back(directory_.find(run)->name);
    } else if (peer) {
        announce_loss(run, peer.mapped());
    }
    if (left_cleanly_.size() > abandoned_max) {
        left_cleanly_.pop_front();
    }
    std::erase_if(by_name_, [run](const auto& entry) { return entry.second == run; });
    directory_.forget(run, is_certain);
    has_changed_ = true;
}

// The end of a gateway that only relayed is no gap.
void Peers::announce_loss(RunId run, Peer& peer) {
    const Directory::Entry& entry = *directory_.find(run);
    std::vector<std::uint64_t> topics;
    std::ranges::set_union(entry.topics, peer.crash_topics, std::back_inserter(topics));
    std::erase_if(topics, [&](std::uint64_t topic) { return peer.told_topics.has(topic); });
    if (!topics.empty()) {
        peer.told_topics.add_named(topics);
        const bool is_near = entry.identity.region == self_.identity.region;
        lost_.add(run, {{wire::GapCause::origin_lost, 0, dataplane::NodeName(entry.name)},
                        is_near ? wire::Scope::region : wire::Scope::global,
                        std::move(topics)});
    }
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
    peer.interests_version = entry.interests->parsed_version(entry.interests_version);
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
    if (peer.leaving == Leaving::closing) {
        destination.interests = std::make_shared<dataplane::InterestSet>();
    }
    if (peer.reach == Reach::routed) {
        destination.path = peer.path;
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
    }
    return table;
}

} // namespace trunkline::ctrl
