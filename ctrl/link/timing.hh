#pragma once

#include "base/time.hh"

#include <algorithm>

namespace trunkline::ctrl {

inline constexpr int pings_per_timeout = 6;

/// How long a liveness connection may be silent. A lost packet takes round trips to replace.
inline Duration silence_allowed(Duration link_timeout, Duration round_trip) {
    return link_timeout + std::min(8 * round_trip, 2 * link_timeout);
}

} // namespace trunkline::ctrl
