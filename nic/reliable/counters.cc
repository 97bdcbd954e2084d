#include "nic/reliable/counters.hh"

namespace trunkline::nic::reliable {

std::string_view name_of(Drop drop) {
    switch (drop) {
    case Drop::malformed:
        return "malformed";
    case Drop::wrong_lane:
        return "wrong_lane";
    case Drop::unknown_packet_type:
        return "unknown_packet_type";
    case Drop::unknown_frame_type:
        return "unknown_frame_type";
    case Drop::duplicate:
        return "duplicate";
    case Drop::implausible_number:
        return "implausible_number";
    case Drop::unsent_acknowledged:
        return "unsent_acknowledged";
    case Drop::beyond_window:
        return "beyond_window";
    case Drop::after_end:
        return "after_end";
    case Drop::count:
        break;
    }
    return "unknown";
}

} // namespace trunkline::nic::reliable
