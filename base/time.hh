#pragma once

#include <chrono>
#include <ctime>

namespace trunkline {

/// Every timer uses the monotonic clock, so a step of the wall clock moves nothing.
using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;
using Seconds = std::chrono::duration<double>;

inline constexpr Time never = Time::max();

inline double in_ms(Duration duration) {
    return std::chrono::duration<double, std::milli>(duration).count();
}

/// Milliseconds since 1970, for the one thing that hosts must agree on: when a frame expires.
inline std::uint64_t wall_clock_ms() {
    const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration_cast<std::chrono::milliseconds>(since_epoch).count();
}

/// Good to a few milliseconds, and cheap enough to read for every frame.
inline Duration coarse_clock() {
    timespec now{};
    ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

} // namespace trunkline
