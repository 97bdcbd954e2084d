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
    const bool is_for_us = arp.target_ip == interface.ip;
    const bool is_announcement = arp.target_ip == arp.sender_ip;
    // Two ports with one address would otherwise answer each other's announcements.
    if ((!is_for_us && !is_announcement) || arp.sender_ip == interface.ip) {
        return Drop::other_host;
    }
    return Arp{arp.sender_mac, arp.sender_ip, is_for_us, arp.operation == arp_request};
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
    return EchoRequest{from_mac, from_ip, bytes.subspan(sizeof(IcmpHeader))};
}

Packet parse_udp(std::uint32_t from_ip, Bytes bytes) {
    if (bytes.size() < sizeof(UdpHeader)) {
        return Drop::malformed;
    }
    const auto udp = load<UdpHeader>(bytes.data());
    if (udp.total_bytes < sizeof udp || udp.total_bytes > bytes.size()) {
        return Drop::malformed;
    }
    return Datagram{from_ip, udp.from_port, udp.to_port, bytes.first(udp.total_bytes)};
}

Packet parse_ipv4(const Interface& interface, Bytes from_mac, Bytes bytes) {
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
    if (checksum_of(sum) != 0) {
        return Drop::bad_checksum;
    }
    if (ip.to != interface.ip) {
        return Drop::other_host;
    }
    if (!interface.is_host(ip.from)) {
        return Drop::malformed;
    }
    if ((ip.fragment & ip_fragment_mask) != 0) {
        return Drop::fragment;
    }
    const Bytes body = bytes.first(ip.total_bytes).subspan(header_bytes);
    if (ip.protocol == ip_protocol_udp) [[likely]] {
        return parse_udp(ip.from, body);
    }
    if (ip.protocol == ip_protocol_icmp) {
        return parse_icmp(load<Mac>(from_mac.data()), ip.from, body);
    }
    return Drop::other_protocol;
}

} // namespace

Packet parse(const Interface& interface, Bytes frame, std::uint16_t stripped_tag) {
    // Fields are read in place. Copying the 14-byte header takes overlapping stores, and the loads
    // that stalled on them were 9% of a receiver's time.
    ByteReader reader(frame);
    const Bytes to_mac = reader.take(sizeof(Mac));
    const Bytes from_mac = reader.take(sizeof(Mac));
    std::uint16_t type = reader.read<Be16>();
    std::uint16_t tag = stripped_tag;
    if (type == ether_type_vlan && stripped_tag == 0) {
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
    if (is_to_us && type == ether_type_ipv4) [[likely]] {
        return parse_ipv4(interface, from_mac, reader.rest());
    }
    if (type == ether_type_arp && (is_to_us || is_mac(to_mac, broadcast_mac))) {
        return parse_arp(interface, reader.rest());
    }
    return is_to_us ? Drop::other_protocol : Drop::other_host;
}

std::optional<Drop> checksum_fault(const Interface& interface, const Datagram& datagram) {
    const auto udp = load<UdpHeader>(datagram.segment.data());
    if (udp.checksum == 0) { // The sender computed none, which IPv4 allows.
        return std::nullopt;
    }
    const std::uint64_t pseudo_sum =
        pseudo_header_sum(datagram.from_ip, interface.ip) + udp.total_bytes.as_stored();
    if (checksum_of(pseudo_sum + sum_of(datagram.segment)) == 0) [[likely]] {
        return std::nullopt;
    }
    // A sender that counts on an offload leaves the pseudo-header's sum in the field.
    return udp.checksum == fold(pseudo_sum) ? Drop::partial_checksum : Drop::bad_checksum;
}

} // namespace trunkline::nic::dpdk
