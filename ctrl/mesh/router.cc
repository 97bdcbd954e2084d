#include "ctrl/mesh/router.hh"

#include <cmath>

namespace trunkline::ctrl {
namespace {

/// One destination at a time, so that probes cost the same in a mesh of any size.
constexpr Duration probe_spacing = std::chrono::milliseconds(500);
constexpr Duration routine_probe_spacing = std::chrono::seconds(60);
constexpr Duration fresh_for = std::chrono::seconds(5);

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
        const std::set<RunId> fresh = fresh_destinations(now);
        has_changed |= own_.update(directory_.view(), self_.run, fresh);
        has_changed |= transit_.update(directory_.view(), self_.run, fresh);
        for (auto& [run, firsts] : firsts_) {
            const routing::Path* const path = own_.find(run);
            firsts.path =
                path != nullptr && path->carries_data() ? std::min(firsts.path, now) : firsts.path;
        }
    }
    has_changed |= update_fallbacks();
    if (now >= next_probe_) {
        next_probe_ = now + probe_spacing;
        probe_next(now);
    }
    return has_changed;
}

std::set<RunId> Router::fresh_destinations(Time now) {
    std::erase_if(firsts_,
                  [this](const auto& entry) { return directory_.find(entry.first) == nullptr; });
    std::set<RunId> fresh;
    for (const auto& [run, entry] : directory_.entries()) {
        Firsts& firsts = firsts_[run];
        if (const Edges::Edge* edge = edges_.find(run); edge != nullptr && edge->carries_data()) {
            firsts.link = std::min(firsts.link, now);
        }
        const auto is_recent = [now](Time first) {
            return first != never && now - first < fresh_for;
        };
        if (self_.config.net_cost_routing && (is_recent(firsts.path) || is_recent(firsts.link))) {
            fresh.insert(run);
        }
    }
    return fresh;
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
    const Time vouched_at = directory_.find(destination)->vouched_at;
    if (!parent || !probes.via_global ||
        (vouched_at != Time{} && probes.sent_at < vouched_at + self_.config.net_route_stale)) {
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

/// Direct, through the global, and chosen. Empty where there is none, or a probe would cost money.
std::array<std::vector<RunId>, 3> Router::routes_to_probe(RunId destination) const {
    using Route = std::vector<RunId>;
    const std::optional<RunId> parent = global();
    const routing::Path* path = path_to(destination);
    std::array routes{edges_.find(destination) != nullptr ? Route{destination} : Route{},
                      parent && parent != destination ? Route{*parent, destination} : Route{},
                      path != nullptr ? path->hops : Route{}};
    for (Route& route : routes) {
        if (directory_.view().is_metered_along(self_.run, route)) {
            route.clear();
        }
    }
    return routes;
}

void Router::probe_next(Time now) {
    std::erase_if(probes_,
                  [this](const auto& entry) { return directory_.find(entry.first) == nullptr; });
    const auto& entries = directory_.entries();
    auto next = entries.upper_bound(last_probed_);
    for (std::size_t left = entries.size(); left > 0; --left, ++next) {
        next = next == entries.end() ? entries.begin() : next;
        const RunId destination = next->first;
        if (destination == self_.run) {
            continue;
        }
        const auto routes = routes_to_probe(destination);
        // A hop that comes or goes counts as a change, however quick it is.
        double sum_ms = next->second.advert ? 0 : routing::weight_of_backup;
        for (const std::vector<RunId>& route : routes) {
            directory_.view().walk(self_.run, route, [&](const routing::Edge& edge) {
                sum_ms += edge.is_down ? 0 : edge.rtt_ms + 20;
            });
        }
        double& probed_ms = probes_[destination].sum_ms;
        if (now >= next_routine_probe_ || probed_ms < 0 || fallbacks_.contains(destination) ||
            std::abs(sum_ms - probed_ms) > sum_ms / 10) {
            probed_ms = sum_ms;
            last_probed_ = destination;
            next_routine_probe_ = now + routine_probe_spacing;
            probe(destination, routes[0], &Probes::direct, now);
            probe(destination, routes[1], &Probes::via_global, now);
            probe(destination, routes[2], &Probes::chosen, now);
            return;
        }
    }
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
        message_router_.ping(route, MessageRouter::Purpose::frames, now, record);
    }
}

} // namespace trunkline::ctrl
