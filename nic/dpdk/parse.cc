#include "nic/dpdk/parse.hh"

namespace trunkline::nic::dpdk {
namespace {

bool is_unicast(const Mac& mac) {
    return (mac[0] & 1) == 0;
}

bool is_mac(Bytes field, const Mac& mac) {
    return std::memcmp(field.data(), mac.data(), sizeof mac) == 0;
}

Packet parse_arp(const Interface& interface, Bytes bytes) {
    if (bytes.size() < sizeof(ArpHeader)) {
        return Drop::malformed;
    }
    const auto arp = load<ArpHeader>(bytes.data());
    constexpr ArpHeader usual;
    if (arp.hardware_type != usual.hardware_type || arp.protocol_type != usual.protocol_type ||
        (arp.operation != arp_request && arp.operation != arp_reply)) {
        return Drop::other_protocol;
    }
    if (arp.hardware_bytes != usual.hardware_bytes || arp.protocol_bytes != usual.protocol_bytes ||
        !is_unicast(arp.sender_mac)) {
        return Drop::malformed;
    }
    const std::uint32_t own_ip = interface.ip.to_ipv4();
    const bool is_for_us = arp.target_ip == own_ip;
    const bool is_announcement = arp.target_ip == arp.sender_ip;
    // Two ports with one address would otherwise answer each other's announcements.
    if ((!is_for_us && !is_announcement) || arp.sender_ip == own_ip) {
        return Drop::other_host;
    }
    return Discovery{arp.sender_mac, IpAddress::from_ipv4(arp.sender_ip), is_for_us,
                     arp.operation == arp_request};
}

Packet parse_icmp(const Mac& from_mac, std::uint32_t from_ip, Bytes bytes) {
    if (bytes.size() < sizeof(IcmpHeader) || !is_unicast(from_mac)) {
        return Drop::malformed;
    }
    if (load<IcmpHeader>(bytes.data()).type != icmp_echo_request) {
        return Drop::other_protocol;
    }
    if (checksum_of(sum_of(bytes)) != 0) {
        return Drop::bad_checksum;
    }
    return EchoRequest{from_mac, IpAddress::from_ipv4(from_ip), bytes.subspan(sizeof(IcmpHeader))};
}

Packet parse_udp(Bytes addresses, Bytes bytes) {
    if (bytes.size() < sizeof(UdpHeader)) {
        return Drop::malformed;
    }
    const auto udp = load<UdpHeader>(bytes.data());
    if (udp.total_bytes < sizeof udp || udp.total_bytes > bytes.size()) {
        return Drop::malformed;
    }
    return Datagram{addresses, udp.from_port, udp.to_port, bytes.first(udp.total_bytes)};
}

Packet parse_ipv4(const Interface& interface, Bytes from_mac, Bytes bytes, bool is_sound) {
    if (bytes.size() < sizeof(Ipv4Header)) {
        return Drop::malformed;
    }
    const auto ip = load<Ipv4Header>(bytes.data());
    const std::size_t header_bytes = (ip.version_and_words & 0x0fU) * 4;
    if (ip.version_and_words >> 4 != 4 || header_bytes < sizeof ip ||
        ip.total_bytes < header_bytes || ip.total_bytes > bytes.size()) {
        return Drop::malformed;
    }
    std::uint64_t sum = 0;
    for (std::size_t offset = 0; offset < header_bytes; offset += 4) {
        sum += load<std::uint32_t>(bytes.data() + offset);
    }
    if (checksum_of(sum) != 0 && !is_sound) {
        return Drop::bad_checksum;
    }
    if (ip.to != interface.ip.to_ipv4()) {
        return Drop::other_host;
    }
    if (!interface.is_ipv4_host(ip.from)) {
        return Drop::malformed;
    }
    if ((ip.fragment & ip_fragment_mask) != 0) {
        return Drop::fragment;
    }
    const Bytes body = bytes.first(ip.total_bytes).subspan(header_bytes);
    if (ip.protocol == ip_protocol_udp) [[likely]] {
        return parse_udp(addresses_in(bytes, ip), body);
    }
    if (ip.protocol == ip_protocol_icmp) {
        return parse_icmp(load<Mac>(from_mac.data()), ip.from, body);
    }
    return Drop::other_protocol;
}

/// Checks it as RFC 4861 says in section 7.1. `mac` is the frame's source, unless an option
/// differs.
Packet parse_discovery(const Interface& interface, const Ipv6Header& ip, Mac mac, bool is_request,
                       Bytes bytes) {
    ByteReader reader(bytes);
    const auto header = reader.read<NeighbourHeader>();
    while (reader.ok() && !reader.rest().empty()) {
        const auto option = reader.read<MacOption>();
        if (!reader.ok() || option.words == 0) {
            return Drop::malformed;
        }
        reader.take((option.words - 1U) * sizeof option);
        mac =
            option.type == (is_request ? option_source_mac : option_target_mac) ? option.mac : mac;
    }
    const IpAddress sender = is_request ? ip.from : header.target;
    const bool is_probe = is_request && sender == IpAddress{};
    if (!reader.ok() || ip.hop_limit != on_link_hop_limit || !is_unicast(mac) ||
        !(is_probe || interface.is_host(sender))) {
        return Drop::malformed;
    }
    if ((is_request && header.target != interface.ip) || sender == interface.ip) {
        return Drop::other_host;
    }
    return Discovery{mac, sender, is_request || ip.to == interface.ip, is_request};
}

Packet parse_icmpv6(const Interface& interface, const Ipv6Header& ip, const Mac& from_mac,
                    Bytes bytes) {
    if (bytes.size() < sizeof(IcmpHeader) || !is_unicast(from_mac)) {
        return Drop::malformed;
    }
    const Bytes addresses = addresses_in(object_bytes(ip), ip);
    if (checksum_of(pseudo_header_sum(addresses, ip_protocol_icmpv6, bytes.size()) +
                    sum_of(bytes)) != 0) {
        return Drop::bad_checksum;
    }
    const auto icmp = load<IcmpHeader>(bytes.data());
    const Bytes body = bytes.subspan(sizeof icmp);
    if (icmp.code != 0) {
        return Drop::other_protocol;
    }
    switch (icmp.type) {
    case neighbour_solicitation:
    case neighbour_advertisement:
        return parse_discovery(interface, ip, from_mac, icmp.type == neighbour_solicitation, body);
    case group_query:
        return GroupQuery{}; // One about another group goes to that group.
    case icmpv6_echo_request:
        if (ip.to != interface.ip || !interface.is_host(ip.from)) {
            return Drop::other_host;
        }
        return EchoRequest{from_mac, ip.from, body};
    default:
        return Drop::other_protocol;
    }
}

Packet parse_ipv6(const Interface& interface, Bytes from_mac, Bytes bytes) {
    ByteReader reader(bytes);
    const auto ip = reader.read<Ipv6Header>();
    Bytes body = reader.take(ip.payload_bytes);
    if (!reader.ok() || ip.version_and_flow >> 28 != 6) {
        return Drop::malformed;
    }
    if (ip.to != interface.ip && ip.to != all_nodes &&
        ip.to != solicited_node_group(interface.ip)) {
        return Drop::other_host;
    }
    std::uint8_t protocol = ip.next_header;
    if (protocol == ip_protocol_hop_by_hop) { // MLD has these options.
        ByteReader options(body);
        protocol = options.read<std::uint8_t>();
        options.take(6 + 8U * options.read<std::uint8_t>());
        if (!options.ok()) {
            return Drop::malformed;
        }
        body = options.rest();
    }
    if (protocol == ip_protocol_udp) [[likely]] {
        if (ip.to != interface.ip) {
            return Drop::other_host;
        }
        return interface.is_host(ip.from) ? parse_udp(addresses_in(bytes, ip), body)
                                          : Drop::malformed;
    }
    if (protocol == ip_protocol_icmpv6) {
        return parse_icmpv6(interface, ip, load<Mac>(from_mac.data()), body);
    }
    return protocol == ip_protocol_fragment ? Drop::fragment : Drop::other_protocol;
}

} // namespace

Packet parse(const Interface& interface, Bytes frame, Reception reception) {
    // Fields are read in place. Copying the 14-byte header takes overlapping stores, and the loads
    // that stalled on them were 9% of a receiver's time.
    ByteReader reader(frame);
    const Bytes to_mac = reader.take(sizeof(Mac));
    const Bytes from_mac = reader.take(sizeof(Mac));
    std::uint16_t type = reader.read<Be16>();
    std::uint16_t tag = reception.stripped_tag;
    if (type == ether_type_vlan && tag == 0) {
        tag = reader.read<Be16>();
        type = reader.read<Be16>();
    }
    if (!reader.ok()) {
        return Drop::malformed;
    }
    if ((tag & vlan_id_mask) != interface.vlan) {
        return Drop::other_vlan;
    }
    const bool is_to_us = is_mac(to_mac, interface.mac);
    if (interface.ip.is_ipv4()) {
        if (is_to_us && type == ether_type_ipv4) [[likely]] {
            return parse_ipv4(interface, from_mac, reader.rest(), reception.is_ip_header_sound);
        }
        if (type == ether_type_arp && (is_to_us || is_mac(to_mac, broadcast_mac))) {
            return parse_arp(interface, reader.rest());
        }
    } else if (type == ether_type_ipv6 && (is_to_us || !is_unicast(load<Mac>(to_mac.data())))) {
        return parse_ipv6(interface, from_mac, reader.rest());
    }
    return is_to_us ? Drop::other_protocol : Drop::other_host;
}

std::optional<Drop> checksum_fault(const Datagram& datagram) {
    const auto udp = load<UdpHeader>(datagram.segment.data());
    if (udp.checksum == 0) { // The sender computed none, which only IPv4 allows.
        return datagram.is_ipv4() ? std::nullopt : std::optional(Drop::bad_checksum);
    }
    const std::uint64_t pseudo_sum =
        pseudo_header_sum(datagram.addresses, ip_protocol_udp, datagram.segment.size());
    if (checksum_of(pseudo_sum + sum_of(datagram.segment)) == 0) [[likely]] {
        return std::nullopt;
    }
    // A sender that counts on an offload leaves the pseudo-header's sum in the field.
    return udp.checksum == fold(pseudo_sum) ? Drop::partial_checksum : Drop::bad_checksum;
}

} // namespace trunkline::nic::dpdk
