#include "ctrl/mesh/peers.hh"

#include <ranges>

namespace trunkline::ctrl {
namespace {

using dataplane::Reach;

/// Gateways that were given up are remembered, in case the same run returns.
constexpr std::size_t abandoned_max = 1024;

} // namespace

bool is_in_scope(std::string_view topic, const tls::Identity& a, const tls::Identity& b) {
    const wire::Scope scope = wire::scope_of(topic);
    return scope == wire::Scope::global || (scope == wire::Scope::region && a.region == b.region);
}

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

bool Peers::poll(Time now) {
    started_at_ = std::min(started_at_, now);
    std::vector<RunId> strangers;
    for (const auto& [run, entry] : directory_.entries()) {
        auto peer = peers_.find(run);
        if (peer == peers_.end() && router_.path_to(run) != nullptr && !is_our_past(entry)) {
            peer = peers_.emplace(run, Peer{.no_route_since = now}).first;
            // It restarted out of our reach, so it has published without knowing what we want.
            if (entry.had_published_when_met && std::ranges::count(left_cleanly_, entry.name) > 0) {
                announce_loss(run, peer->second);
            }
            std::erase(left_cleanly_, entry.name);
            by_name_.emplace(entry.name, run);
            has_changed_ = true;
        }
        if (peer != peers_.end()) {
            has_changed_ |= follow(run, peer->second, now);
        } else if (!entry.advert && run != self_.run && edges_.find(run) == nullptr) {
            strangers.push_back(run);
        }
    }
    for (const RunId run : strangers) {
        directory_.forget(run, false);
    }
    forget_ended_runs();
    return std::exchange(has_changed_, false);
}

bool Peers::follow(RunId run, Peer& peer, Time now) {
    const routing::Path* path = router_.path_to(run);
    if (!is_usable(path)) {
        return age(run, peer, now);
    }
    if (peer.reach == Reach::routed && peer.path == path->hops) {
        return false;
    }
    peer.reach = Reach::routed;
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
    std::set<std::string_view> routed{directory_.own().name};
    for (const auto& [run, peer] : peers_) {
        if (peer.reach == Reach::routed) {
            routed.insert(directory_.find(run)->name);
        }
    }
    std::ranges::sort(missing);
    std::size_t left = missing.size();
    for (const auto& [since, run] : missing) {
        const bool is_too_old = left-- > abandoned_max && peers_.at(run).reach == Reach::abandoned;
        if (is_too_old || routed.contains(directory_.find(run)->name)) {
            end(run, false, false);
        }
    }
}

void Peers::end(RunId run, bool lost_nothing, bool is_certain) {
    const auto peer = peers_.extract(run);
    if (peer && lost_nothing) {
        left_cleanly_.push_back(directory_.find(run)->name);
    } else if (peer && peer.mapped().reach != Reach::abandoned) {
        announce_loss(run, peer.mapped());
    }
    if (left_cleanly_.size() > abandoned_max) {
        left_cleanly_.pop_front();
    }
    std::erase_if(by_name_, [run](const auto& entry) { return entry.second == run; });
    directory_.forget(run, is_certain);
    has_changed_ = true;
}

void Peers::on_goodbye(RunId run, bool lost_nothing) {
    end(run, lost_nothing, true);
}

// The end of a gateway that only relayed is no gap.
void Peers::announce_loss(RunId run, const Peer& peer) {
    const Directory::Entry& entry = *directory_.find(run);
    if (entry.has_published || std::ranges::any_of(*peer.traffic, [](const auto& shard) {
            return shard.received.frames.get() > 0;
        })) {
        output_.announce({wire::GapCause::origin_lost, 0, dataplane::NodeName(entry.name)});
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
    if (std::exchange(peer.interests_version, entry.interests_version) != entry.interests_version ||
        !peer.interests) {
        auto wanted =
            entry.interests | std::views::filter([&](const dataplane::Interest& interest) {
                return is_in_scope(interest.topic, entry.identity, self_.identity);
            });
        peer.interests = dataplane::InterestSet::of(wanted);
    }
    dataplane::Destination destination{.run = run,
                                       .name = dataplane::NodeName(entry.name),
                                       .is_in_our_region =
                                           entry.identity.region == self_.identity.region,
                                       .reach = peer.reach,
                                       .interests = peer.interests,
                                       .traffic = peer.traffic};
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
