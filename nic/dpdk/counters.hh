#pragma once

#include "base/counter.hh"
#include "nic/reliable/counters.hh"

#include <string_view>

namespace trunkline::nic::dpdk {

enum class Drop : std::uint8_t {
    malformed,        // Truncated, or its lengths disagree.
    other_vlan,       // Tagged for another VLAN, or not tagged for ours.
    other_host,       // For another MAC or IP address.
    other_protocol,   // Not UDP, ping or neighbour discovery, in the port's family.
    fragment,         // Lanes never fragment.
    bad_checksum,     // Damaged on the way.
    partial_checksum, // The sender left the UDP checksum to an offload that never ran.
    unknown_lane,     // No open lane has this id on this UDP port, and nothing listens on it.
    hand_off_full,    // The queue to the lane's worker was full.
    no_route,         // Off the subnet, and there is no router.
    no_neighbour,     // The next hop has not said its MAC address.
    transmit_full,    // No room for an ARP or ICMP packet. Lanes wait instead.
    link_down,        // Was waiting to be sent while the link was down.
    refused,          // The driver would not send it.
    count
};

inline std::string_view name_of(Drop drop) {
    static constexpr auto names = std::to_array<std::string_view>(
        {"malformed", "other_vlan", "other_host", "other_protocol", "fragment", "bad_checksum",
         "partial_checksum", "unknown_lane", "hand_off_full", "no_route", "no_neighbour",
         "transmit_full", "link_down", "refused"});
    static_assert(names.size() == CounterSet<Drop>::size);
    return names[static_cast<std::size_t>(drop)];
}

/// One worker's figures. Packets and bytes are Ethernet frames, counted by the worker that takes
/// them from the device or gives them to it.
struct Counters {
    Counter packets_in;
    Counter bytes_in;
    Counter packets_out;
    Counter bytes_out;
    Counter hand_offs;      // Packets passed to another worker, received or to be sent.
    Counter bursts_refused; // By a full transmit ring. They wait.
    CounterSet<Drop> drops;
    reliable::Counters reliable;
};

} // namespace trunkline::nic::dpdk
