#include "ctrl/mesh/edges.hh"

#include "ctrl/link/keepalive.hh"

#include <cmath>

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

/// A lane may be silent for this many round trips beyond `link_timeout_ms`.
constexpr int round_trips_of_patience = 8;

constexpr Duration rest_after = 5s;
constexpr Duration awake_to_measure = 2s;
constexpr Duration resting_echo_interval = 6s;
/// Lanes take turns, and the dialler's NAT may forget one that is silent for 30 s.
constexpr Duration lane_echo_interval_max = 25s;
constexpr Duration metered_echo_interval = 2s;
constexpr Duration answer_time_max = 700ms; // A lane's hold lapses after 1 s.

bool lists(const std::vector<std::string>& names, const Neighbour& neighbour) {
    return std::ranges::count(names, neighbour.identity.node()) > 0;
}

Duration rtt_tolerance(const Config& config) {
    const auto margin = std::chrono::duration<double, std::milli>(config.net_route_hysteresis_ms);
    return std::max<Duration>(std::chrono::duration_cast<Duration>(margin / 2), 2ms);
}

routing::AutoTuner::Settings tuning_for(const Config& config, const Neighbour& neighbour) {
    return {config.net_autotune_interval, config.net_autotune_cooldown,
            std::clamp(config.net_connections_min, neighbour.base_lanes, neighbour.lanes_max),
            neighbour.lanes_max, config.broker_bridge_prefetch_data};
}

} // namespace

void Edges::add(const Neighbour& neighbour, Time now) {
    const routing::AutoTuner tuner(tuning_for(self_.config, neighbour), now);
    edges_.insert_or_assign(neighbour.run, Edge{neighbour,
                                                {rtt_tolerance(self_.config), now},
                                                tuner,
                                                neighbour.is_inferred && neighbour.was_dialled});
    if (tuner.lanes() > neighbour.base_lanes) {
        output_.want_lanes(neighbour.run, tuner.lanes());
    }
}

void Edges::reconfigure(Time now) {
    const Config& config = self_.config;
    for (auto& [run, edge] : edges_) {
        edge.metrics.latency.set_tolerance(rtt_tolerance(config));
        routing::AutoTuner::Settings tuning = tuning_for(config, edge.neighbour);
        if (!config.net_autotune) {
            tuning.lanes_max = tuning.lanes_min; // Nothing else would take the spares back.
        }
        if (edge.tuner.retune(tuning, now)) {
            output_.want_lanes(run, edge.tuner.lanes());
        }
        if (edge.neighbour.is_inferred && !config.net_infer_connections) {
            output_.hang_up(run, "net_infer_connections has been switched off");
        }
    }
}

void Edges::set_lanes(RunId neighbour, std::vector<dataplane::LaneRef> lanes) {
    if (const auto found = edges_.find(neighbour); found != edges_.end()) {
        Edge& edge = found->second;
        edge.lanes = std::move(lanes);
        edge.has_new_lanes = true;
        std::erase_if(edge.answered, [&](const auto& entry) {
            return std::ranges::count(edge.lanes, entry.first, &dataplane::LaneRef::id) == 0;
        });
    }
}

const Edges::Edge* Edges::find(RunId neighbour) const {
    const auto found = edges_.find(neighbour);
    return found != edges_.end() ? &found->second : nullptr;
}

void Edges::wake(RunId neighbour, Time now) {
    if (const auto found = edges_.find(neighbour); found != edges_.end()) {
        found->second.awake_until = now + rest_after;
    }
}

void Edges::on_echo(const dataplane::notice::Echoed& echoed) {
    for (auto& [run, edge] : edges_) {
        if (std::ranges::count(edge.lanes, echoed.lane, &dataplane::LaneRef::id) == 0) {
            continue;
        }
        routing::LatencyMeter& latency = edge.metrics.latency;
        latency.on_echo(echoed.sent_at, echoed.answered_at);
        edge.answered[echoed.lane] = echoed.sent_at;
        edge.awaits_echo = false;
        const std::optional<Time> since = latency.draining_since();
        if (since && std::ranges::all_of(
                         edge.lanes, [&answered = edge.answered, since](dataplane::LaneRef lane) {
                             return answered[lane.id] >= *since;
                         })) {
            if (latency.on_drained(echoed.answered_at)) {
                edge.last_echo = {}; // Data waits, so the empty link is timed at once.
            }
        }
    }
}

void Edges::poll(Time now, const std::function<bool(RunId)>& is_leaf) {
    for (auto& [run, edge] : edges_) {
        routing::LinkMetrics& metrics = edge.metrics;
        const bool is_metered = edge.neighbour.is_metered;
        metrics.on_tick(now, output_.totals(run), !edge.is_resting && !is_metered);
        metrics.latency.on_tick(now, !is_metered && !metrics.is_thin() && edges_.size() > 1 &&
                                         !is_leaf(run));
        settle_pace(edge, now);
        send_echoes(edge, now);
        if (self_.config.net_autotune && edge.carries_data() && !metrics.is_thin() &&
            edge.tuner.on_tick(now, metrics.send_latency_ms(), metrics.backlog(),
                               metrics.bulk_sent())) {
            output_.want_lanes(run, edge.tuner.lanes());
        }
    }
}

// One lane that does not answer must not pass for the link, so the others are asked at once.
void Edges::settle_pace(Edge& edge, Time now) {
    const routing::LinkMetrics& metrics = edge.metrics;
    const bool is_in_doubt = metrics.silence() > 150ms + 2 * metrics.latency.rtt() ||
                             (metrics.latency.surprises() > 1 && !edge.neighbour.is_metered);
    if (std::exchange(edge.has_new_lanes, false) || !edge.carries_data() ||
        (edge.is_resting && is_in_doubt)) {
        edge.awake_until = std::max(edge.awake_until, now + awake_to_measure);
    }
    edge.is_resting = now >= std::max(edge.awake_until, metrics.used_at() + rest_after);
}

Duration Edges::echo_interval(const Edge& edge, Time now) {
    const routing::LatencyMeter& latency = edge.metrics.latency;
    // Echoes that did not wait for their answers could fill a thin link by themselves.
    const Duration answer_time = std::min<Duration>(
        routing::LatencyMeter::idle_echo_interval + 2 * latency.rtt(), answer_time_max);
    const Duration full_pace = edge.metrics.is_thin() ? routing::LinkMetrics::thin_echo_interval
                               : edge.awaits_echo     ? answer_time
                                                      : latency.echo_interval(now);
    if (edge.neighbour.is_metered) {
        return edge.is_resting         ? Keepalive::metered_interval
               : latency.is_measured() ? std::max(full_pace, metered_echo_interval)
                                       : full_pace;
    }
    // A second echo tells a spike from a change.
    return edge.is_resting && latency.surprises() == 0
               ? (edge.neighbour.was_dialled ? 1 : 2) *
                     std::min(resting_echo_interval,
                              lane_echo_interval_max / static_cast<int>(edge.lanes.size()))
           : edge.is_resting ? std::max<Duration>(2 * latency.rtt(), 1s)
                             : full_pace;
}

bool Edges::are_idle(Time now) const {
    return std::ranges::all_of(edges_, [now](const auto& entry) {
        const Edge& edge = entry.second;
        return edge.is_resting ||
               edge.metrics.latency.echo_interval(now) == routing::LatencyMeter::idle_echo_interval;
    });
}

// Lanes take turns. A drain concerns them all, and so does its end.
void Edges::send_echoes(Edge& edge, Time now) {
    const routing::LatencyMeter& latency = edge.metrics.latency;
    const bool should_hold = latency.draining_since().has_value();
    if (edge.lanes.empty() ||
        (should_hold == edge.is_holding && now - edge.last_echo < echo_interval(edge, now))) {
        return;
    }
    edge.metrics.on_asked();
    edge.awaits_echo = true;
    const dataplane::EchoRequest request{should_hold,
                                         round_trips_of_patience *
                                             (latency.rtt() + (edge.metrics.is_thin() ? 2s : 0s))};
    const auto echo = [&](dataplane::LaneRef lane) {
        output_.send_to_worker(lane.worker, dataplane::command::Echo{lane.id, request});
    };
    if (std::exchange(edge.is_holding, should_hold) || should_hold) {
        const std::size_t wanted = should_hold ? routing::LatencyMeter::drained_echoes_wanted : 0;
        for (std::size_t count = 0; count < std::max(edge.lanes.size(), wanted); ++count) {
            echo(edge.lanes[count % edge.lanes.size()]);
        }
    } else {
        echo(edge.lanes[edge.echoes++ % edge.lanes.size()]);
    }
    edge.last_echo = now;
}

void Edges::flood(const proto::LinkMessage& message, RunId except) const {
    for (const auto& [run, edge] : edges_) {
        if (run != except) {
            output_.send(run, message);
        }
    }
}

void Edges::describe(proto::Advert& advert) const {
    for (const auto& [run, edge] : edges_) {
        if (edge.is_on_trial) {
            continue;
        }
        proto::Advert::Edge& told = *advert.add_edges();
        told.set_peer(run);
        told.set_rtt_us(
            static_cast<std::uint32_t>(std::lround(edge.metrics.latency.rtt_ms() * 1e3)));
        told.set_loss_ppm(static_cast<std::uint32_t>(std::lround(edge.metrics.loss() * 1e6)));
        told.set_cost(static_cast<float>(edge.metrics.cost()));
        told.set_lanes(edge.carries_data() ? static_cast<std::uint32_t>(edge.lanes.size()) : 0);
        told.set_is_backup(lists(self_.config.net_backup_links, edge.neighbour));
        told.set_is_no_transit(lists(self_.config.net_no_transit_links, edge.neighbour));
        told.set_sheds(lists(self_.config.net_shed_links, edge.neighbour));
        told.set_is_metered(edge.neighbour.is_metered);
        told.set_is_inferred(edge.neighbour.is_inferred);
    }
}

} // namespace trunkline::ctrl
