#include "nic/dpdk/counters.hh"

namespace trunkline::nic::dpdk {

std::string_view name_of(Drop drop) {
    static constexpr auto names = std::to_array<std::string_view>({
        "malformed",
        "other_vlan",
        "other_host",
        "other_protocol",
        "fragment",
        "bad_checksum",
        "partial_checksum",
        "unknown_lane",
        "hand_off_full",
        "no_route",
        "no_neighbour",
        "transmit_full",
        "link_down",
    });
    static_assert(names.size() == CounterSet<Drop>::size);
    return names[static_cast<std::size_t>(drop)];
}

} // namespace trunkline::nic::dpdk
