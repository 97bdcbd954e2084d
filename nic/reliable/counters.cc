#include "nic/reliable/counters.hh"

namespace trunkline::nic::reliable {

std::string_view name_of(Drop drop) {
    static constexpr auto names = std::to_array<std::string_view>(
        {"malformed", "wrong_lane", "unknown_packet_type", "unknown_frame_type", "duplicate",
         "implausible_number", "unsent_acknowledged", "beyond_window", "after_end"});
    static_assert(names.size() == CounterSet<Drop>::size);
    return names[static_cast<std::size_t>(drop)];
}

} // namespace trunkline::nic::reliable
