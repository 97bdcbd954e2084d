#pragma once

#include "ctrl/config.hh"

namespace trunkline::ctrl {

/// `regional_peers`, and then `global_controller_host`.
std::vector<HostPort> configured_peers(const Config& config);

/// Whether an inferred link may dial an address that another gateway advertised. Never a name.
bool may_dial(const Config& config, const HostPort& advertised);

/// Where other gateways are told to dial this one: at most `advertised_addresses_max`, each with a
/// port. For a wildcard bind address it asks the kernel, and throws std::system_error if it cannot.
std::vector<HostPort> advertised_addresses(const Config& config);

} // namespace trunkline::ctrl
