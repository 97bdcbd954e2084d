#include "ctrl/mesh/advertiser.hh"

#include "routing/route_computer.hh"

#include <cmath>

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

/// Every advertisement reaches every gateway, so even urgent ones are spaced.
constexpr Duration spacing_for_topology = 20ms;
constexpr Duration spacing_for_weights = 200ms;

double weight_of(const proto::Advert::Edge& told) {
    return routing::weight_of(edge_of(told), routing::Metric::latency);
}

auto standing_of(const proto::Advert::Edge& told) {
    return std::tuple(told.peer(), told.lanes() == 0, told.is_backup(), told.is_no_transit(),
                      told.sheds());
}

} // namespace

Duration Advertiser::delay_for(const proto::Advert& next) const {
    const proto::Advert& last = *directory_.own().advert;
    if (next.edges_size() != last.edges_size() || next.topics_size() != last.topics_size()) {
        return spacing_for_topology;
    }
    Duration delay = self_.config.net_route_advertise_interval;
    const double step_ms = std::max(self_.config.net_route_hysteresis_ms / 4, 0.5);
    for (int i = 0; i < next.edges_size(); ++i) {
        const proto::Advert::Edge& now = next.edges(i);
        const proto::Advert::Edge& before = last.edges(i);
        if (standing_of(now) != standing_of(before)) {
            return spacing_for_topology;
        }
        if (now.lanes() != before.lanes() ||
            (now.lanes() > 0 && std::abs(weight_of(now) - weight_of(before)) >
                                    std::max(step_ms, weight_of(before) / 50))) {
            delay = spacing_for_weights;
        }
    }
    return delay;
}

void Advertiser::poll(Time now, bool is_joining) {
    proto::Advert advert;
    if (const TopicSet& topics = directory_.own().topics; !is_joining && !topics.empty()) {
        advert.set_has_published(true);
        advert.mutable_topics()->Add(topics.begin(), topics.end());
    }
    edges_.describe(advert);
    if (!std::exchange(is_due_, false) &&
        now - directory_.own().advertised_at < delay_for(advert)) {
        return;
    }
    advert.MergeFrom(store_fields_);
    advert.set_region(self_.identity.region);
    advert.set_agent(self_.identity.agent);
    advert.set_follows_crash(!self_.earlier_topics.empty());
    advert.mutable_earlier_topics()->Add(self_.earlier_topics.begin(), self_.earlier_topics.end());
    advert.set_is_draining(leaving_ >= Leaving::draining);
    advert.set_is_closing(leaving_ == Leaving::closing);
    advert.set_is_global(self_.config.is_global);
    for (const HostPort& address : self_.addresses) {
        proto::Advert::Address& told = *advert.add_addresses();
        told.set_ip(address.host);
        told.set_port(address.port);
    }
    directory_.advertise(std::move(advert), now);
}

} // namespace trunkline::ctrl
