#include "ctrl/mesh/router.hh"

namespace trunkline::ctrl {
namespace {

/// One destination at a time, so that probes cost the same in a mesh of any size.
constexpr Duration probe_spacing = std::chrono::milliseconds(500);

routing::PathTable::Policy policy_for(const Config& config, routing::Traffic traffic) {
    const bool never_moves =
        !config.net_cost_routing && !config.broker_bridge_decrease_consumer_priority;
    const double margin = config.net_cost_routing ? config.net_route_hysteresis_ms : 0;
    return {config.net_cost_routing ? routing::Metric::latency : routing::Metric::hops,
            never_moves ? routing::weight_of_backup / 2 : margin, traffic,
            traffic == routing::Traffic::relayed || !config.net_source_routing};
}

} // namespace

Router::Router(const Self& self, const Edges& edges, const Directory& directory,
               MessageRouter& message_router)
    : self_(self), edges_(edges), directory_(directory), message_router_(message_router),
      own_(policy_for(self.config, routing::Traffic::own)),
      transit_(policy_for(self.config, routing::Traffic::relayed)) {}

void Router::reconfigure() {
    own_.set_policy(policy_for(self_.config, routing::Traffic::own));
    transit_.set_policy(policy_for(self_.config, routing::Traffic::relayed));
    has_new_policy_ = true;
}

bool Router::poll(Time now, bool has_view_changed) {
    bool has_changed = false;
    if (std::exchange(has_new_policy_, false) || has_view_changed) {
        has_changed |= own_.update(directory_.view(), self_.run);
        has_changed |= transit_.update(directory_.view(), self_.run);
    }
    has_changed |= update_fallbacks();
    if (now >= next_probe_) {
        next_probe_ = now + probe_spacing;
        probe_next(now);
    }
    return has_changed;
}

const routing::Path* Router::path_to(RunId destination) const {
    const auto fallback = fallbacks_.find(destination);
    return fallback != fallbacks_.end() ? &fallback->second : own_.find(destination);
}

const routing::Path* Router::transit_path_to(RunId destination) const {
    const routing::Path* path = transit_.find(destination);
    const auto fallback = fallbacks_.find(destination);
    const bool is_direct = fallback != fallbacks_.end() && fallback->second.hops.size() == 1;
    return is_direct ? &fallback->second : path;
}

bool Router::send(RunId destination, proto::RoutedMessage routed) const {
    const routing::Path* path = path_to(destination);
    if (path != nullptr) {
        message_router_.send(std::move(routed), path->hops);
    }
    return path != nullptr;
}

Router::Probes Router::probes_of(RunId destination) const {
    const auto found = probes_.find(destination);
    return found != probes_.end() ? found->second : Probes{};
}

std::optional<RunId> Router::global() const {
    for (const auto& [run, edge] : edges_.all()) {
        const Directory::Entry* entry = directory_.find(run);
        if (entry != nullptr && entry->is_global() && edge.carries_data()) {
            return run;
        }
    }
    return std::nullopt;
}

// Only where an advertisement is missing. A view that says there is no way is believed.
bool Router::update_fallbacks() {
    std::map<RunId, routing::Path> fallbacks;
    const std::optional<RunId> parent = global();
    for (const auto& [run, entry] : directory_.entries()) {
        if (!entry.advert && run != self_.run) {
            if (auto path = fallback_to(run, parent)) {
                fallbacks.emplace(run, std::move(*path));
            }
        }
    }
    const bool is_same =
        std::ranges::equal(fallbacks, fallbacks_, [](const auto& a, const auto& b) {
            return a.first == b.first && a.second.hops == b.second.hops;
        });
    fallbacks_ = std::move(fallbacks);
    return !is_same;
}

std::optional<routing::Path> Router::fallback_to(RunId destination,
                                                 std::optional<RunId> parent) const {
    std::optional<routing::Path> direct;
    if (const Edges::Edge* edge = edges_.find(destination);
        edge != nullptr && edge->carries_data()) {
        direct = {{destination}, edge->metrics.latency.rtt_ms()};
    }
    // An answer from before its advertisement went stale does not show that it is still there.
    const Probes probes = probes_of(destination);
    const Time advertised_at = directory_.find(destination)->advertised_at;
    if (!parent || !probes.via_global ||
        (advertised_at != Time{} &&
         probes.sent_at < advertised_at + self_.config.net_route_stale)) {
        return direct;
    }
    routing::Path via{{*parent, destination}, *probes.via_global};
    if (!direct) {
        return via;
    }
    const auto held = fallbacks_.find(destination);
    const bool is_via = held != fallbacks_.end() && held->second.hops.size() > 1;
    const double margin =
        is_via ? -self_.config.net_route_hysteresis_ms : self_.config.net_route_hysteresis_ms;
    return via.weight + margin < direct->weight ? via : direct;
}

void Router::probe_next(Time now) {
    std::erase_if(probes_,
                  [this](const auto& entry) { return directory_.find(entry.first) == nullptr; });
    const auto& entries = directory_.entries();
    auto next = entries.upper_bound(last_probed_);
    next = next == entries.end() ? entries.begin() : next;
    const RunId destination = last_probed_ = next->first;
    if (destination == self_.run) {
        next_probe_ = entries.size() > 1 ? now : next_probe_;
        return;
    }
    const std::optional<RunId> parent = global();
    const routing::Path* path = path_to(destination);
    using Route = std::vector<RunId>;
    probe(destination, edges_.find(destination) != nullptr ? Route{destination} : Route{},
          &Probes::direct, now);
    probe(destination, parent && parent != destination ? Route{*parent, destination} : Route{},
          &Probes::via_global, now);
    probe(destination, path != nullptr ? path->hops : Route{}, &Probes::chosen, now);
}

void Router::probe(RunId destination, const std::vector<RunId>& route,
                   std::optional<double> Probes::* result, Time now) {
    const auto record = [this, destination, result,
                         now](const std::optional<MessageRouter::Echo>& echo) {
        if (echo && result == &Probes::via_global) {
            probes_[destination].sent_at = now;
        }
        probes_[destination].*result = echo ? std::optional(in_ms(echo->round_trip)) : std::nullopt;
    };
    if (route.empty()) {
        record(std::nullopt);
    } else {
        message_router_.ping(route, true, now, record);
    }
}

} // namespace trunkline::ctrl
