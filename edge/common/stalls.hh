#pragma once

#include <string_view>

namespace trunkline::edge {

inline constexpr std::string_view stalled_subscriber_reason =
    "too slow: it held publishers back, and read less than subscriber_stall_min_bytes in "
    "subscriber_stall_ms";
inline constexpr std::string_view stalled_publisher_reason =
    "in the middle of a frame, it sent less than 260 KiB in dataplane_session_wait_sec";

} // namespace trunkline::edge
