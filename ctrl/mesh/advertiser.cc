#include "ctrl/mesh/advertiser.hh"

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

/// Every advertisement reaches every gateway, so even urgent ones are spaced.
constexpr Duration spacing_for_topology = 20ms;
constexpr Duration spacing_for_weights = 200ms;

} // namespace

Duration Advertiser::delay_for(const proto::Advert& next) const {
    const AdvertChange change =
        change_of_edges(*directory_.own().advert, next, self_.config.net_route_hysteresis_ms);
    return change == AdvertChange::standing  ? spacing_for_topology
           : change == AdvertChange::weights ? spacing_for_weights
                                             : self_.config.net_route_advertise_interval;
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
    advert.set_is_patient(true);
    advert.set_takes_copies(true);
    advert.set_is_global(self_.config.is_global);
    for (const HostPort& address : self_.addresses) {
        proto::Advert::Address& told = *advert.add_addresses();
        told.set_ip(address.host);
        told.set_port(address.port);
    }
    directory_.advertise(std::move(advert), now);
}

} // namespace trunkline::ctrl
