// How a gateway's runs begin, end and follow each other, and who is told of a loss.

#include "ctrl/mesh/peers.hh"

namespace trunkline::ctrl {
namespace {

using dataplane::Reach;

/// Of the gateways that are long away and want nothing. They are kept in case the same run returns.
constexpr std::size_t abandoned_max = 1024;
constexpr Duration namesake_ping_spacing = std::chrono::milliseconds(250);

} // namespace

bool Peers::names_us(const google::protobuf::RepeatedField<std::uint64_t>& hashes) const {
    return !hashes.empty() && std::ranges::count(hashes, hash_of(directory_.own().name)) > 0;
}

void Peers::hear(RunId run, Peer& peer, const proto::Advert& advert) {
    if (leaving_of(advert) > peer.leaving) {
        peer.leaving = leaving_of(advert);
        has_changed_ = true;
    }
    const bool has_forgotten_us = names_us(advert.forgotten());
    if (!std::exchange(peer.has_forgotten_us, has_forgotten_us) && has_forgotten_us) {
        announce_loss(run, peer, wire::GapCause::discarded);
        lost_.tell_at_once(run);
    }
}

void Peers::name(RunId run, const std::string& name) {
    peers_.at(run).is_heir = by_name_.contains(name);
    by_name_.emplace(name, run);
    has_changed_ = true;
}

Peers::Peer* Peers::recall(const proto::Remembered& remembered) {
    const RunId run = remembered.interests().run();
    const Directory::Entry* const entry =
        directory_.find(run) == nullptr ? directory_.recall(remembered) : nullptr;
    if (entry == nullptr) {
        return nullptr;
    }
    Peer& peer =
        peers_[run] = {.reach = Reach::abandoned, .saved_version = entry->interests_version};
    name(run, entry->name);
    return &peer;
}

// Its durable subscriptions wait for its next run.
void Peers::on_goodbye(RunId run, bool lost_nothing) {
    const proto::Remembered left = directory_.memory_of(run, true);
    const std::string node = directory_.find(run)->name;
    const bool was_heir = !peers_.contains(run) || peers_.at(run).is_heir;
    const Time met_at = was_heir ? Time{} : peers_.at(run).met_at;
    end(run, lost_nothing, true);
    if (Peer* const peer =
            left.interests().added_size() > 0 && !was_heir ? recall(left) : nullptr) {
        peer->saved_version = 0;
        peer->met_at = met_at;
        // It keeps the place of its run, ahead of a successor that we have met already.
        const auto added = std::prev(by_name_.upper_bound(node));
        const auto first = by_name_.lower_bound(node);
        peers_.at(first->second).is_heir = true;
        std::swap(first->second, added->second);
        peer->is_heir = false;
    }
}

bool Peers::forget(const std::string& name) {
    const std::optional<RunId> best = named(name);
    if (!best || peers_.at(*best).reach == Reach::routed) {
        return false;
    }
    while (const std::optional<RunId> run = named(name)) {
        end(*run, false, false);
    }
    return true;
}

Peers::Peer& Peers::meet(RunId run, const Directory::Entry& entry, Time now) {
    Peer& peer =
        peers_.emplace(run, Peer{.no_route_since = now, .met_at = now, .was_reached = true})
            .first->second;
    peer.leaving = entry.advert ? leaving_of(*entry.advert) : Leaving::no;
    // It restarted out of our reach, and has since crashed or lost its memory of what we want.
    if (std::erase(left_cleanly_, entry.name) > 0 && entry.advert &&
        entry.advert->clean_runs().empty() &&
        (entry.had_published_when_met || entry.advert->follows_crash())) {
        if (entry.advert->follows_crash()) {
            peer.crash_topics.add_named(entry.advert->earlier_topics());
        }
        announce_loss(run, peer);
        lost_.tell_at_once(run);
        peer.crash_topics = {};
    }
    name(run, entry.name);
    return peer;
}

// A route proves nothing, since old advertisements can make one to a run that is dead. But the runs
// of a name do not overlap, so one that was alive after we met another is the later of the two.
bool Peers::is_later(RunId run, const Peer& other) const {
    const Time met_at = std::max(other.met_at, started_at_); // It may be known from memory.
    return directory_.find(run)->advertised_at > met_at || peers_.at(run).alive_at >= met_at;
}

void Peers::ping_namesakes(Time now) {
    if (std::ranges::none_of(peers_, [](const auto& entry) { return entry.second.is_heir; })) {
        return;
    }
    for (auto& [run, peer] : peers_) {
        const routing::Path* const path = router_.path_to(run);
        const auto [first, last] = by_name_.equal_range(directory_.find(run)->name);
        const bool is_in_doubt = std::any_of(first, last, [&, id = run](const auto& other) {
            return other.second != id && !is_later(id, peers_.at(other.second));
        });
        if (is_in_doubt && path != nullptr && now >= peer.next_ping) {
            peer.next_ping = now + namesake_ping_spacing;
            message_router_.ping(path->hops, MessageRouter::Purpose::calls, now,
                                 [this, id = run, now](const auto& echo) {
                                     if (echo && peers_.contains(id)) {
                                         peers_.at(id).alive_at = now;
                                     }
                                 });
        }
    }
}

/// The advertisement of a later run of that name, which has a route and has said what it wants.
const proto::Advert* Peers::successor_of(RunId run) const {
    for (auto [next, last] = by_name_.equal_range(directory_.find(run)->name); next != last;
         ++next) {
        const Directory::Entry& entry = *directory_.find(next->second);
        if (router_.path_to(next->second) != nullptr && entry.advert && entry.told_version() > 0 &&
            is_later(next->second, peers_.at(run))) {
            return &*entry.advert;
        }
    }
    return nullptr;
}

bool Peers::has_shown_life(const Peer& peer, const Directory::Entry& entry) {
    return peer.alive_at || entry.advertised_at > peer.met_at ||
           std::ranges::any_of(*peer.traffic,
                               [](const auto& shard) { return shard.received.frames.get() > 0; });
}

// A run has ended when it is out of reach and has a successor. Other hosts' clocks play no part.
void Peers::forget_ended_runs() {
    std::vector<std::pair<Time, RunId>> missing;
    for (const auto& [run, peer] : peers_) {
        if (peer.reach != Reach::routed && router_.path_to(run) == nullptr &&
            edges_.find(run) == nullptr) {
            missing.emplace_back(peer.no_route_since, run);
        }
    }
    std::ranges::sort(missing);
    std::size_t left = missing.size();
    for (const auto& [since, run] : missing) {
        const Directory::Entry& entry = *directory_.find(run);
        const bool is_too_old = left-- > abandoned_max &&
                                peers_.at(run).reach == Reach::abandoned &&
                                entry.interests->bytes() == 0;
        const proto::Advert* const advert = successor_of(run);
        if (advert == nullptr && !is_too_old && entry.name != directory_.own().name) {
            continue;
        }
        if (advert != nullptr && advert->follows_crash()) {
            peers_.at(run).crash_topics.add_named(advert->earlier_topics());
        }
        // Old advertisements can bring a run back that has been told of, and done nothing since.
        const Peer& peer = peers_.at(run);
        const bool is_told = !ended_.add(run) && !has_shown_life(peer, entry);
        if (!is_told && (advert == nullptr || std::ranges::count(advert->clean_runs(), run) == 0)) {
            announce_loss(run, peer);
        }
        remove(run, false);
    }
}

void Peers::end(RunId run, bool lost_nothing, bool is_certain) {
    if (peers_.contains(run) && lost_nothing) {
        left_cleanly_.push_back(directory_.find(run)->name);
    } else if (peers_.contains(run)) {
        announce_loss(run, peers_.at(run));
    }
    if (left_cleanly_.size() > abandoned_max) {
        left_cleanly_.pop_front();
    }
    remove(run, is_certain);
}

void Peers::remove(RunId run, bool is_certain) {
    peers_.erase(run);
    std::erase_if(by_name_, [run](const auto& entry) { return entry.second == run; });
    if (const std::string& name = directory_.find(run)->name; by_name_.contains(name)) {
        peers_.at(by_name_.lower_bound(name)->second).is_heir = false;
    }
    directory_.forget(run, is_certain);
    has_changed_ = true;
}

// The end of a gateway that only relayed is no gap. Nor have plain subscriptions missed anything of
// a run that ended before they could hear from it.
void Peers::announce_loss(RunId run, const Peer& peer, wire::GapCause cause) {
    const Directory::Entry& entry = *directory_.find(run);
    std::vector<std::uint64_t> topics;
    std::ranges::set_union(entry.topics, peer.crash_topics, std::back_inserter(topics));
    if (!topics.empty()) {
        const bool is_near = entry.identity.region == self_.identity.region;
        lost_.add(run, {.gap = {cause, 0, dataplane::NodeName(entry.name)},
                        .scope_min = is_near ? wire::Scope::region : wire::Scope::global,
                        .topics = std::move(topics),
                        .is_for_durables_only =
                            !peer.was_reached && cause == wire::GapCause::origin_lost});
    }
}

} // namespace trunkline::ctrl
