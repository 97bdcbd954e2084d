#pragma once

// What clients are told, in the same words for every protocol.

#include <string_view>

namespace trunkline::gateway {

inline constexpr std::string_view stalled_subscriber_reason =
    "too slow: it held publishers back, and had stopped reading for subscriber_stall_ms";
inline constexpr std::string_view deadlocked_reason =
    "deadlock: its frames wait for a subscription that waits for it, and it has stopped reading";
inline constexpr std::string_view stalled_publisher_reason =
    "in the middle of a frame, it sent less than 260 KiB in dataplane_session_wait_sec";
inline constexpr std::string_view body_too_large_reason = "a body can have 64 MiB at most";
inline constexpr std::string_view too_many_tenants_reason =
    "one connection can publish to the topics of 4,096 tenants at most";

inline constexpr std::string_view queued_head_reason =
    "the name and properties of a frame that is queued, retained or copied can have 31 KiB at most";
/// When a drain ends their connections, or refuses them.
inline constexpr std::string_view stopping_reason = "the gateway is stopping";

} // namespace trunkline::gateway
