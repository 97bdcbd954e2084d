#pragma once

#include "nic/dpdk/checksum.hh"
#include "nic/dpdk/interface.hh"

// The layouts of Ethernet, 802.1Q, ARP, IPv4, IPv6, ICMP and UDP.
namespace trunkline::nic::dpdk {

/// An integer in network order, at any alignment.
template <typename T>
class BigEndian {
public:
    constexpr BigEndian(T value = 0) : bytes_(std::bit_cast<Storage>(swapped(value))) {}
    constexpr operator T() const { return swapped(as_stored()); }

    /// As a checksum sees it.
    constexpr T as_stored() const { return std::bit_cast<T>(bytes_); }

private:
    using Storage = std::array<std::uint8_t, sizeof(T)>;

    static constexpr std::uint16_t swapped(std::uint16_t value) { return __builtin_bswap16(value); }
    static constexpr std::uint32_t swapped(std::uint32_t value) { return __builtin_bswap32(value); }

    Storage bytes_;
};

using Be16 = BigEndian<std::uint16_t>;
using Be32 = BigEndian<std::uint32_t>;

inline constexpr std::uint16_t ether_type_ipv4 = 0x0800;
inline constexpr std::uint16_t ether_type_arp = 0x0806;
inline constexpr std::uint16_t ether_type_ipv6 = 0x86dd;
inline constexpr std::uint16_t ether_type_experimental = 0x88b5; // Set aside by the IEEE.
inline constexpr std::uint16_t ether_type_vlan = 0x8100;
inline constexpr std::uint16_t vlan_id_mask = 0x0fff;
inline constexpr std::uint16_t arp_request = 1;
inline constexpr std::uint16_t arp_reply = 2;
inline constexpr std::uint16_t ip_dont_fragment = 0x4000;
inline constexpr std::uint16_t ip_fragment_mask = 0x3fff; // More-fragments and the offset.
inline constexpr std::uint8_t ip_protocol_hop_by_hop = 0;
inline constexpr std::uint8_t ip_protocol_icmp = 1;
inline constexpr std::uint8_t ip_protocol_udp = 17;
inline constexpr std::uint8_t ip_protocol_fragment = 44;
inline constexpr std::uint8_t ip_protocol_icmpv6 = 58;
inline constexpr std::uint8_t icmp_echo_reply = 0;
inline constexpr std::uint8_t icmp_echo_request = 8;
inline constexpr std::uint8_t icmpv6_echo_request = 128;
inline constexpr std::uint8_t icmpv6_echo_reply = 129;
inline constexpr std::uint8_t group_query = 130;
inline constexpr std::uint8_t group_report = 131;
inline constexpr std::uint8_t neighbour_solicitation = 135;
inline constexpr std::uint8_t neighbour_advertisement = 136;
inline constexpr std::uint8_t option_source_mac = 1;
inline constexpr std::uint8_t option_target_mac = 2;
inline constexpr std::uint32_t flag_solicited = 0x4000'0000;
inline constexpr std::uint32_t flag_override = 0x2000'0000;
inline constexpr std::uint8_t on_link_hop_limit = 255; // No router can have forwarded it.

struct EthernetHeader {
    Mac to;
    Mac from;
    Be16 type;
};

struct VlanHeader {
    Be16 tag;
    Be16 type;
};

struct ArpHeader {
    Be16 hardware_type = 1;
    Be16 protocol_type = ether_type_ipv4;
    std::uint8_t hardware_bytes = sizeof(Mac);
    std::uint8_t protocol_bytes = sizeof(Be32);
    Be16 operation;
    Mac sender_mac{};
    Be32 sender_ip;
    Mac target_mac{};
    Be32 target_ip;
};

struct Ipv4Header {
    std::uint8_t version_and_words = 0x45;
    std::uint8_t service = 0;
    Be16 total_bytes;
    Be16 id; // Means nothing in a packet that may not be fragmented (RFC 6864).
    Be16 fragment = ip_dont_fragment;
    std::uint8_t time_to_live = 64;
    std::uint8_t protocol = 0;
    std::uint16_t checksum = 0;
    Be32 from;
    Be32 to;
};

struct Ipv6Header {
    Be32 version_and_flow = 0x6000'0000;
    Be16 payload_bytes;
    std::uint8_t next_header = 0;
    std::uint8_t hop_limit = 64;
    IpAddress from;
    IpAddress to;
};

struct IcmpHeader {
    std::uint8_t type;
    std::uint8_t code;
    std::uint16_t checksum;
};

/// What follows the ICMP header in neighbour discovery (RFC 4861), before its options.
struct NeighbourHeader {
    Be32 flags;
    IpAddress target;
};

struct MacOption {
    std::uint8_t type;
    std::uint8_t words = 1; // Of eight bytes.
    Mac mac;
};

/// What follows it in MLD (RFC 2710).
struct GroupHeader {
    Be16 delay_ms_max;
    Be16 reserved;
    IpAddress group;
};

struct UdpHeader {
    Be16 from_port;
    Be16 to_port;
    Be16 total_bytes;
    std::uint16_t checksum = 0;
};

static_assert(sizeof(EthernetHeader) == 14 && sizeof(VlanHeader) == 4 && sizeof(ArpHeader) == 28);
static_assert(sizeof(Ipv4Header) == 20 && sizeof(IcmpHeader) == 4 && sizeof(UdpHeader) == 8);
static_assert(sizeof(Ipv6Header) == 40 && sizeof(NeighbourHeader) == 20);
static_assert(sizeof(MacOption) == 8 && sizeof(GroupHeader) == 20);

/// The source and the destination in `bytes`, which start with such a header.
template <typename IpHeader>
Bytes addresses_in(Bytes bytes, const IpHeader& header) {
    return bytes.subspan(offsetof(IpHeader, from), sizeof header.from + sizeof header.to);
}

inline std::uint64_t pseudo_header_sum(Bytes addresses, std::uint8_t protocol, std::size_t bytes) {
    return sum_of(addresses) + Be16(protocol).as_stored() +
           Be16(static_cast<std::uint16_t>(bytes)).as_stored();
}

} // namespace trunkline::nic::dpdk
