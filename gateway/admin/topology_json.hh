#pragma once

#include "base/text/json.hh"
#include "ctrl/mesh/topology.hh"

namespace trunkline::gateway {

using ctrl::Topology;

/// The body of /api/networkstate: the nodes, their edges, and the observer's routes.
Json network_state_of(const Topology& topology);

// As that writes them: to one decimal, and -1 for what is not measured.
double figure(std::optional<double> value);
double rtt_of(const Topology::Edge& edge);
const char* role_of(const Topology::Node& node);

} // namespace trunkline::gateway
