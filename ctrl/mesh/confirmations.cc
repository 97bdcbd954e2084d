#include "ctrl/mesh/confirmations.hh"

namespace trunkline::ctrl {
namespace {

/// A gateway answers unasked. Asking is for when that answer was lost.
constexpr Duration ask_spacing = std::chrono::milliseconds(500);

/// A gateway that frames cannot reach is probably dead, so nobody waits long for it.
constexpr Duration patience_without_route = std::chrono::milliseconds(500);

} // namespace

void Confirmations::add(dataplane::SubscriptionKey key) {
    pending_.push_back({key});
}

void Confirmations::remove(dataplane::SubscriptionKey key) {
    pending_.remove_if([&](const Pending& pending) { return pending.key == key; });
}

void Confirmations::on_table_sent(std::uint64_t serial, Time now) {
    for (Pending& pending : pending_) {
        const LocalInterests::Subscription& terms = *local_.subscriptions().at(pending.key);
        if (pending.stage == Stage::added && local_.is_in_force(pending.key) &&
            (terms.durable_name.empty() || durables_.is_in_force(pending.key))) {
            pending.sent_at = now;
            pending.stage = Stage::sent;
            pending.version = directory_.own().interests_version;
            const std::uint64_t version = wire::kind_of(terms.interest.topic) == wire::Kind::topic
                                              ? directory_.own().interests->version_of(
                                                    terms.in_retained.value_or(terms.interest))
                                              : 0;
            output_.send_to_worker(terms.worker,
                                   dataplane::command::Start{terms.number, serial, version});
        }
    }
}

// One table is on its way at a time, so the peers' versions are still those that it was built from.
void Confirmations::on_table_installed() {
    for (Pending& pending : pending_) {
        pending.stage = pending.stage == Stage::sent ? Stage::installed : pending.stage;
    }
    std::erase_if(versions_,
                  [this](const auto& entry) { return !peers_.all().contains(entry.first); });
    for (const auto& [run, peer] : peers_.all()) {
        if (std::exchange(versions_[run].installed, peer.interests_version) !=
            peer.interests_version) {
            proto::RoutedMessage routed;
            routed.set_applied(peer.interests_version);
            router_.send(run, std::move(routed));
        }
    }
}

void Confirmations::on_routed(const proto::RoutedMessage& routed) {
    if (directory_.find(routed.source()) == nullptr) {
        return;
    }
    Versions& versions = versions_[routed.source()];
    if (routed.has_applied()) {
        versions.confirmed = std::max(versions.confirmed, routed.applied());
    } else if (routed.has_ask_applied()) {
        proto::RoutedMessage answer;
        answer.set_applied(versions.installed);
        message_router_.reply(routed, std::move(answer));
    }
}

void Confirmations::poll(Time now) {
    ask_laggards(now);
    pending_.remove_if([&](const Pending& pending) { return try_confirm(pending, now); });
}

void Confirmations::ask_laggards(Time now) {
    const std::uint64_t version = directory_.own().interests_version;
    for (auto& [run, versions] : versions_) {
        if (versions.confirmed >= version) {
            versions.next_ask = never;
        } else if (versions.next_ask == never) {
            versions.next_ask = now + ask_spacing;
        } else if (now >= versions.next_ask && router_.path_to(run) != nullptr) {
            versions.next_ask = now + ask_spacing;
            proto::RoutedMessage routed;
            routed.set_ask_applied(version);
            router_.send(run, std::move(routed));
        }
    }
}

bool Confirmations::try_confirm(const Pending& pending, Time now) {
    if (pending.stage != Stage::installed) {
        return false;
    }
    const LocalInterests::Subscription& terms = *local_.subscriptions().at(pending.key);
    const Duration waited = now - pending.sent_at;
    // Frames wait in a queue, and a sender waits until it has heard of a temporary topic.
    const std::optional<dataplane::Taker>& taker = terms.interest.taker;
    const bool needs_nobody = wire::kind_of(terms.interest.topic) != wire::Kind::topic &&
                              (!taker || taker->taking.settles());
    std::string missing;
    for (const auto& [run, peer] : peers_.all()) {
        const Directory::Entry& entry = *directory_.find(run);
        if (versions_[run].confirmed >= pending.version || needs_nobody ||
            peer.reach == dataplane::Reach::abandoned ||
            !is_in_scope(terms.interest.topic, entry.identity, self_.identity)) {
            continue;
        }
        const bool may_answer =
            peer.reach == dataplane::Reach::routed ||
            (router_.path_to(run) != nullptr && waited < patience_without_route);
        if (may_answer && waited < self_.config.subscribe_timeout) {
            return false;
        }
        missing.append(missing.empty() ? "" : ",").append(entry.name);
    }
    output_.send_to_worker(terms.worker, dataplane::command::Confirm{terms.number, missing});
    return true;
}

bool Confirmations::is_in_step(RunId run, std::uint64_t own_version) const {
    const auto found = versions_.find(run);
    return found != versions_.end() && found->second.installed > 0 &&
           found->second.confirmed >= own_version;
}

} // namespace trunkline::ctrl
