#pragma once

#include "base/time.hh"

#include <string>

namespace trunkline::perf {

/// A plain loop that decrypts from one bare transport and encrypts into another, on a core of its
/// own. Prints its bytes and times as JSON. At most one side can be "dpdk".
void run_bare_relay(const std::string& in, const std::string& out, Duration duration);

} // namespace trunkline::perf
