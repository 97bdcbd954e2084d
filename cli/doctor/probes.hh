#pragma once

// Facts that are learnt by trying, with the gateway's own code.

#include "cli/doctor/facts.hh"
#include "tls/context.hh"

namespace trunkline::checkup {

/// The reason for a failure, or nothing.
std::string probe_io_uring();

/// Dials the config's peers, all at once, and gets as far as a link can without opening. So a
/// gateway that runs under the same name keeps its links.
std::vector<Peer> probe_peers(const gateway::Config& config, const tls::Context& context);

} // namespace trunkline::checkup
