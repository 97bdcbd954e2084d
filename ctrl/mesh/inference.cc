#include "ctrl/mesh/inference.hh"

#include "ctrl/link/addresses.hh"

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

constexpr Duration look_interval = 1s;
constexpr Duration measuring_time = 1s;
constexpr Duration unused_limit = 60s;

/// Also the wait after first hearing of a gateway, in which a configured link can come up.
constexpr Duration retry_first = 4s;
constexpr Duration retry_max = 1h;
constexpr int doublings_per_attempt = 2;

/// A direct link would leave by the same line, and each attempt would cost money.
bool is_behind_meters(const proto::Advert& advert) {
    return !advert.edges().empty() &&
           std::ranges::all_of(advert.edges(), &proto::Advert::Edge::is_metered);
}

} // namespace

bool Inference::has_room(std::size_t being_accepted) const {
    const bool is_dialling = trial_ && edges_.find(trial_->run) == nullptr;
    const auto inferred = std::ranges::count_if(
        edges_.all(), [](const auto& entry) { return entry.second.neighbour.is_inferred; });
    return self_.config.net_infer_connections &&
           inferred + being_accepted + (is_dialling ? 1 : 0) < self_.config.net_infer_links_max;
}

void Inference::poll(Time now) {
    if (trial_) {
        judge(now);
    } else if (now >= next_look_) {
        next_look_ = now + look_interval;
        review(now);
        if (has_room()) {
            begin_trial(now);
        }
    }
}

/// By latency, whatever the paths are chosen by. Zero if there is no path that carries data.
double Inference::weight_to(RunId run) const {
    const routing::Path* path = router_.path_to(run);
    if (path == nullptr || !path->carries_data()) {
        return 0;
    }
    double weight = 0;
    directory_.view().walk(self_.run, path->hops, [&](const routing::Edge& edge) {
        weight += routing::weight_of(edge, routing::Metric::latency);
    });
    return weight;
}

void Inference::judge(Time now) {
    const RunId run = trial_->run;
    const Edges::Edge* edge = edges_.find(run);
    if (edge != nullptr && edge->is_on_trial && edge->metrics.is_alive()) {
        trial_->verdict_at = std::min(trial_->verdict_at, now + measuring_time);
        if (now < trial_->verdict_at) {
            return;
        }
        const routing::Edge measured{run, edge->metrics.latency.rtt_ms(), edge->metrics.loss()};
        const double rival = weight_to(run);
        if (rival == 0 || routing::weight_of(measured, routing::Metric::latency) +
                                  self_.config.net_route_hysteresis_ms <
                              rival) {
            edges_.end_trial(run);
            candidates_.erase(run);
        }
    } else if (now < trial_->deadline && (edge == nullptr || edge->is_on_trial)) {
        return;
    }
    trial_.reset();
    next_look_ = now;
}

// A link that is not the best path to its own far end is on nobody's best path.
void Inference::review(Time now) {
    std::erase_if(last_useful_,
                  [this](const auto& entry) { return edges_.find(entry.first) == nullptr; });
    std::erase_if(candidates_,
                  [this](const auto& entry) { return directory_.find(entry.first) == nullptr; });
    for (const auto& [run, edge] : edges_.all()) {
        if (!edge.neighbour.is_inferred || !edge.neighbour.was_dialled) {
            continue;
        }
        Time& last_useful = last_useful_.try_emplace(run, now).first->second;
        const routing::Path* path = router_.path_to(run);
        if (edge.is_on_trial || now - last_useful > unused_limit) {
            output_.hang_up(run, "the inferred link is no better than the way round");
        } else if (path != nullptr && path->hops.size() == 1) {
            last_useful = now;
        }
    }
}

std::vector<HostPort> Inference::addresses_of(const Directory::Entry& entry) const {
    std::vector<HostPort> addresses;
    for (const proto::Advert::Address& told : entry.advert->addresses()) {
        HostPort address{told.ip(), static_cast<std::uint16_t>(told.port())};
        if (may_dial(self_.config, address)) {
            addresses.push_back(std::move(address));
        }
    }
    return addresses;
}

void Inference::begin_trial(Time now) {
    const Config& config = self_.config;
    RunId farthest = 0;
    double farthest_weight = config.net_route_hysteresis_ms; // No link can beat a nearer one.
    for (const auto& [run, entry] : directory_.entries()) {
        if (!entry.advert || entry.identity.region == self_.identity.region ||
            edges_.find(run) != nullptr || is_behind_meters(*entry.advert) ||
            is_behind_meters(*directory_.own().advert)) {
            continue;
        }
        const auto [candidate, is_new] =
            candidates_.try_emplace(run, Backoff(retry_first, retry_max, run ^ self_.run << 1U));
        if (is_new) {
            candidate->second.backoff.fail(now);
        }
        const double weight = candidate->second.backoff.is_due(now) ? weight_to(run) : 0;
        if (weight > farthest_weight && !addresses_of(entry).empty()) {
            farthest = run;
            farthest_weight = weight;
        }
    }
    if (farthest == 0) {
        return;
    }
    // Counted as a failure in advance, once all its addresses have had a turn.
    Candidate& candidate = candidates_.at(farthest);
    const std::vector<HostPort> addresses = addresses_of(*directory_.find(farthest));
    const HostPort& address = addresses[candidate.next_address++ % addresses.size()];
    for (int i = 0; i < doublings_per_attempt && candidate.next_address % addresses.size() == 0;
         ++i) {
        candidate.backoff.fail(now);
    }
    ++attempts_;
    trial_ = Trial{farthest, now + config.handshake_timeout + measuring_time};
    output_.dial(address, farthest);
}

} // namespace trunkline::ctrl
