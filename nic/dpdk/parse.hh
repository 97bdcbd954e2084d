#pragma once

#include "nic/dpdk/counters.hh"
#include "nic/dpdk/headers.hh"

#include <variant>

namespace trunkline::nic::dpdk {

/// ARP, or IPv6's neighbour discovery: a request for our address, a reply to us, or a neighbour's
/// announcement of its own address.
struct Discovery {
    Mac sender_mac;
    IpAddress sender_ip; // Unspecified when the sender only probes whether the address is taken.
    bool is_for_us;
    bool is_request;
};

/// A switch or router asks whether anyone listens to the port's IPv6 group (MLD).
struct GroupQuery {};

struct EchoRequest {
    Mac from_mac;
    IpAddress from_ip;
    Bytes body; // All that follows the ICMP checksum.
};

struct Datagram {
    // Source and destination, in place: copying an Endpoint out of parse() cost 10 ns a packet.
    Bytes addresses;
    std::uint16_t from_port;
    std::uint16_t to_port;
    Bytes segment; // The UDP header and the payload.

    bool is_ipv4() const { return addresses.size() == 2 * sizeof(Be32); }
    Endpoint from() const {
        return {is_ipv4() ? IpAddress::from_ipv4(load<Be32>(addresses.data()))
                          : load<IpAddress>(addresses.data()),
                from_port};
    }
    Bytes payload() const { return segment.subspan(sizeof(UdpHeader)); }
};

using Packet = std::variant<Drop, Discovery, GroupQuery, EchoRequest, Datagram>;

/// What the device says of a frame that it has received.
struct Reception {
    std::uint16_t stripped_tag = 0; // The VLAN tag that it took off.
    // It vouches for these, whatever their checksum fields hold.
    bool is_ip_header_sound = false;
    bool is_datagram_sound = false;
};

/// Makes sense of an untrusted Ethernet frame. UDP's checksum is left to checksum_fault(), for the
/// worker that reads the payload.
Packet parse(const Interface& interface, Bytes frame, Reception reception = {});

std::optional<Drop> checksum_fault(const Datagram& datagram);

} // namespace trunkline::nic::dpdk
