#pragma once

#include "base/address.hh"
#include "nic/dpdk/counters.hh"
#include "nic/dpdk/headers.hh"

#include <variant>

namespace trunkline::nic::dpdk {

/// A request for our address, a reply to us, or a neighbour's announcement of its own address.
struct Arp {
    Mac sender_mac;
    std::uint32_t sender_ip; // 0 when the sender only probes whether the address is taken.
    bool is_for_us;
    bool is_request;
};

struct EchoRequest {
    Mac from_mac;
    std::uint32_t from_ip;
    Bytes body; // All that follows the ICMP checksum.
};

struct Datagram {
    std::uint32_t from_ip; // Copying a whole Endpoint out of parse() cost 10 ns a packet.
    std::uint16_t from_port;
    std::uint16_t to_port;
    Bytes segment; // The UDP header and the payload.

    Endpoint from() const { return {IpAddress::from_ipv4(from_ip), from_port}; }
    Bytes payload() const { return segment.subspan(sizeof(UdpHeader)); }
};

using Packet = std::variant<Drop, Arp, EchoRequest, Datagram>;

/// Makes sense of an untrusted Ethernet frame. `stripped_tag` is the VLAN tag that the device took
/// off, or 0. UDP's checksum is left to checksum_fault(), for the worker that reads the payload.
Packet parse(const Interface& interface, Bytes frame, std::uint16_t stripped_tag = 0);

std::optional<Drop> checksum_fault(const Interface& interface, const Datagram& datagram);

} // namespace trunkline::nic::dpdk
