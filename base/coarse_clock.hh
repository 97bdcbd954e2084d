#pragma once

#include "base/time.hh"

#include <ctime>

namespace trunkline {

/// Good to a few milliseconds, and cheap enough to read for every frame.
inline Duration coarse_clock() {
    timespec now{};
    ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

} // namespace trunkline
