#pragma once

#include "base/counter.hh"

#include <string_view>

namespace trunkline::nic::reliable {

/// Why a datagram was not taken.
enum class Drop : std::uint8_t {
    malformed,
    wrong_lane,
    unknown_packet_type,
    unknown_frame_type,
    too_large, // For this end's MTU.
    duplicate, // Its number has arrived before, or is too old to tell.
    bad_tag,   // Forged, or changed on the way.
    unsent_acknowledged,
    beyond_window,
    after_end,
    count
};

inline std::string_view name_of(Drop drop) {
    static constexpr auto names = std::to_array<std::string_view>(
        {"malformed", "wrong_lane", "unknown_packet_type", "unknown_frame_type", "too_large",
         "duplicate", "bad_tag", "unsent_acknowledged", "beyond_window", "after_end"});
    static_assert(names.size() == CounterSet<Drop>::size);
    return names[static_cast<std::size_t>(drop)];
}

/// One per worker, shared by its connections.
struct Counters {
    Counter packets_sent;
    Counter packets_received;
    Counter packets_lost;
    Counter spurious_losses; // Counted as lost, then acknowledged after all.
    Counter bytes_resent;
    Counter probe_timeouts;
    Counter rebindings;
    Counter mtu_black_holes;
    CounterSet<Drop> drops;
};

} // namespace trunkline::nic::reliable
