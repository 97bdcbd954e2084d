#pragma once

#include "ctrl/mesh/topology.hh"

#include <nlohmann/json_fwd.hpp>

namespace trunkline::ctrl {

/// Cresco's `networkstate`, with the observer's own edges and each route's path added.
nlohmann::ordered_json network_state_of(const Topology& topology);
std::string render_network_state(const Topology& topology);

/// The body of Cresco's `route_lsa` frame.
std::string render_route_lsa(const Topology::Node& node);

std::string render_ping(Duration round_trip, const std::vector<std::string>& hops);

} // namespace trunkline::ctrl
