#include "ctrl/mesh/advert_change.hh"

#include "routing/route_computer.hh"

#include <cmath>

namespace trunkline::ctrl {
namespace {

double weight_of(const proto::Advert::Edge& told) {
    return routing::weight_of(edge_of(told), routing::Metric::latency);
}

auto standing_of(const proto::Advert::Edge& told) {
    return std::tuple(told.peer(), told.lanes() == 0, told.is_backup(), told.is_no_transit(),
                      told.sheds(), told.is_metered());
}

std::string beside_edges(proto::Advert advert) {
    advert.clear_number();
    advert.clear_edges();
    advert.clear_age_ms();
    advert.clear_vouched_ms();
    advert.clear_interests_version();
    return advert.SerializeAsString();
}

} // namespace

routing::Edge edge_of(const proto::Advert::Edge& told) {
    return {.peer = told.peer(),
            .rtt_ms = told.rtt_us() / 1e3,
            .loss = std::min(told.loss_ppm() / 1e6, 1.0),
            .is_down = told.lanes() == 0,
            .is_backup = told.is_backup(),
            .is_no_transit = told.is_no_transit(),
            .sheds = told.sheds(),
            .is_metered = told.is_metered()};
}

AdvertChange change_of_edges(const proto::Advert& before, const proto::Advert& after,
                             double hysteresis_ms) {
    if (after.edges_size() != before.edges_size() || after.topics_size() != before.topics_size()) {
        return AdvertChange::standing;
    }
    AdvertChange change = AdvertChange::none;
    const double step_ms = std::max(hysteresis_ms / 4, 0.5);
    for (int i = 0; i < after.edges_size(); ++i) {
        const proto::Advert::Edge& now = after.edges(i);
        const proto::Advert::Edge& then = before.edges(i);
        if (standing_of(now) != standing_of(then)) {
            return AdvertChange::standing;
        }
        if (now.lanes() != then.lanes() ||
            (now.lanes() > 0 && std::abs(weight_of(now) - weight_of(then)) >
                                    std::max(step_ms, weight_of(then) / 50))) {
            change = AdvertChange::weights;
        }
    }
    return change;
}

// A gateway that drains waits for each of its advertisements to be confirmed.
AdvertChange change_between(const proto::Advert& before, const proto::Advert& after,
                            double hysteresis_ms) {
    return after.is_draining() || beside_edges(before) != beside_edges(after)
               ? AdvertChange::standing
               : change_of_edges(before, after, hysteresis_ms);
}

} // namespace trunkline::ctrl
