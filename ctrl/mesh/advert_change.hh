#pragma once

#include "routing/route_view.hh"

#include "link.pb.h"

namespace trunkline::ctrl {

routing::Edge edge_of(const proto::Advert::Edge& told);

/// How much one gateway's advertisement differs from its last.
enum class AdvertChange : std::uint8_t {
    none,     // Its figures have hardly moved.
    weights,  // They could move a route.
    standing, // Anything else: a link has come, gone or died, say.
};

/// By their edges and topics alone.
AdvertChange change_of_edges(const proto::Advert& before, const proto::Advert& after,
                             double hysteresis_ms);
AdvertChange change_between(const proto::Advert& before, const proto::Advert& after,
                            double hysteresis_ms);

} // namespace trunkline::ctrl
