#pragma once

#include "cli/doctor/facts.hh"
#include "cli/doctor/finding.hh"

namespace trunkline::checkup {

/// All that the service needs of this host for its DPDK ports, with comments. Running it twice
/// changes nothing more. Throws std::runtime_error if a command cannot do it.
Commands plan_setup(const Facts& facts);

} // namespace trunkline::checkup
