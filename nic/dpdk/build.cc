#include "nic/dpdk/build.hh"

namespace trunkline::nic::dpdk {
namespace {

constexpr std::size_t frame_bytes_min = 60;

std::byte* store_link_header(const Interface& interface, const Mac& to, std::uint16_t type,
                             std::byte* frame) {
    if (interface.vlan == 0) {
        return store(frame, EthernetHeader{to, interface.mac, type});
    }
    frame = store(frame, EthernetHeader{to, interface.mac, ether_type_vlan});
    return store(frame, VlanHeader{interface.vlan, type});
}

std::size_t build_arp(const Interface& interface, const Mac& to, ArpHeader arp, std::byte* frame) {
    arp.sender_mac = interface.mac;
    arp.sender_ip = interface.ip.to_ipv4();
    std::memset(frame, 0, frame_bytes_min);
    store(store_link_header(interface, to, ether_type_arp, frame), arp);
    return frame_bytes_min;
}

/// `options` are the hop-by-hop options, if `ip` says that there are any.
std::size_t build_icmpv6(const Interface& interface, const Mac& to, Ipv6Header ip, Bytes options,
                         std::uint8_t type, Bytes body, std::byte* frame) {
    const std::size_t message_bytes = sizeof(IcmpHeader) + body.size();
    ip.payload_bytes = static_cast<std::uint16_t>(options.size() + message_bytes);
    IcmpHeader icmp{type, 0, 0};
    icmp.checksum = checksum_of(
        pseudo_header_sum(addresses_in(object_bytes(ip), ip), ip_protocol_icmpv6, message_bytes) +
        sum_of(object_bytes(icmp)) + sum_of(body));
    std::byte* end = store(store_link_header(interface, to, ether_type_ipv6, frame), ip);
    end = store(store(store(end, options), icmp), body);
    return static_cast<std::size_t>(end - frame);
}

struct NeighbourMessage {
    NeighbourHeader header;
    MacOption option;
};

std::size_t build_neighbour_message(const Interface& interface, const Mac& to_mac,
                                    const IpAddress& to, std::uint8_t type,
                                    const NeighbourHeader& header, std::byte* frame) {
    const std::uint8_t option =
        type == neighbour_solicitation ? option_source_mac : option_target_mac;
    const NeighbourMessage message{header, {.type = option, .mac = interface.mac}};
    const Ipv6Header ip{.next_header = ip_protocol_icmpv6,
                        .hop_limit = on_link_hop_limit,
                        .from = interface.ip,
                        .to = to};
    return build_icmpv6(interface, to_mac, ip, {}, type, object_bytes(message), frame);
}

/// RFC 4291, appendix A.
IpAddress link_local_address(const Mac& mac) {
    const auto first = static_cast<std::uint8_t>(mac[0] ^ 2U);
    return {
        {0xfe, 0x80, 0, 0, 0, 0, 0, 0, first, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]}};
}

} // namespace

std::size_t build_request(const Interface& interface, const IpAddress& ip, std::byte* frame) {
    if (ip.is_ipv4()) {
        const ArpHeader request{.operation = arp_request, .target_ip = ip.to_ipv4()};
        return build_arp(interface, broadcast_mac, request, frame);
    }
    const IpAddress group = solicited_node_group(ip);
    return build_neighbour_message(interface, mac_of_group(group), group, neighbour_solicitation,
                                   {.target = ip}, frame);
}

std::size_t build_reply(const Interface& interface, const Discovery& request, std::byte* frame) {
    if (interface.ip.is_ipv4()) {
        const ArpHeader reply{.operation = arp_reply,
                              .target_mac = request.sender_mac,
                              .target_ip = request.sender_ip.to_ipv4()};
        return build_arp(interface, request.sender_mac, reply, frame);
    }
    if (request.sender_ip.is_unspecified()) {
        return build_announcement(interface, frame);
    }
    return build_neighbour_message(interface, request.sender_mac, request.sender_ip,
                                   neighbour_advertisement,
                                   {flag_solicited | flag_override, interface.ip}, frame);
}

std::size_t build_announcement(const Interface& interface, std::byte* frame) {
    if (interface.ip.is_ipv4()) {
        return build_request(interface, interface.ip, frame);
    }
    return build_neighbour_message(interface, mac_of_group(all_nodes), all_nodes,
                                   neighbour_advertisement, {flag_override, interface.ip}, frame);
}

// Version 1 (RFC 2710), which those that speak version 2 understand too.
std::size_t build_group_report(const Interface& interface, std::byte* frame) {
    constexpr std::array<std::uint8_t, 8> router_alert{ip_protocol_icmpv6, 0, 5, 2, 0, 0, 1, 0};
    const GroupHeader report{.group = solicited_node_group(interface.ip)};
    const Ipv6Header ip{.next_header = ip_protocol_hop_by_hop,
                        .hop_limit = 1,
                        .from = link_local_address(interface.mac),
                        .to = report.group};
    return build_icmpv6(interface, mac_of_group(report.group), ip, object_bytes(router_alert),
                        group_report, object_bytes(report), frame);
}

std::size_t build_echo_reply(const Interface& interface, const EchoRequest& request,
                             std::byte* frame) {
    if (!interface.ip.is_ipv4()) {
        const Ipv6Header ip{
            .next_header = ip_protocol_icmpv6, .from = interface.ip, .to = request.from_ip};
        return build_icmpv6(interface, request.from_mac, ip, {}, icmpv6_echo_reply, request.body,
                            frame);
    }
    const std::size_t total_bytes = sizeof(Ipv4Header) + sizeof(IcmpHeader) + request.body.size();
    Ipv4Header ip{.total_bytes = static_cast<std::uint16_t>(total_bytes),
                  .protocol = ip_protocol_icmp,
                  .from = interface.ip.to_ipv4(),
                  .to = request.from_ip.to_ipv4()};
    ip.checksum = checksum_of(sum_of(object_bytes(ip)));
    // A reply's type and code are zero, so the body is all that there is to sum.
    const IcmpHeader icmp{icmp_echo_reply, 0, checksum_of(sum_of(request.body))};

    std::byte* end = store_link_header(interface, request.from_mac, ether_type_ipv4, frame);
    end = store(store(store(end, ip), icmp), request.body);
    return static_cast<std::size_t>(end - frame);
}

UdpTemplate::UdpTemplate(const Interface& interface, const Mac& next_hop, std::uint16_t from_port,
                         const Endpoint& to, Payload payload)
    : udp_{.from_port = from_port, .to_port = to.port}, link_bytes_(link_header_bytes(interface)),
      is_offloaded_(interface.offloads_checksums),
      needs_checksum_(payload == Payload::plain || !interface.ip.is_ipv4()) {
    const auto take = [&](const auto& ip, std::uint16_t type) {
        ip_ = ip;
        ip_sum_ = sum_of(object_bytes(ip));
        pseudo_sum_ = pseudo_header_sum(addresses_in(object_bytes(ip), ip), ip_protocol_udp, 0);
        store_link_header(interface, next_hop, type, link_.data());
    };
    if (interface.ip.is_ipv4()) {
        take(Ipv4Header{.protocol = ip_protocol_udp,
                        .from = interface.ip.to_ipv4(),
                        .to = to.ip.to_ipv4()},
             ether_type_ipv4);
    } else {
        take(Ipv6Header{.next_header = ip_protocol_udp, .from = interface.ip, .to = to.ip},
             ether_type_ipv6);
    }
}

void UdpTemplate::stamp(std::byte* frame, std::size_t payload_bytes) const {
    const Be16 udp_bytes = static_cast<std::uint16_t>(sizeof udp_ + payload_bytes);
    store(frame, link_); // One fixed-size copy; without a tag, the IP header covers its end.
    std::byte* const ip = frame + link_bytes_;
    std::byte* udp = nullptr;
    if (const auto* ipv6 = std::get_if<Ipv6Header>(&ip_)) {
        udp = store(ip, *ipv6);
        store(ip + offsetof(Ipv6Header, payload_bytes), udp_bytes);
    } else {
        udp = stamp_ipv4(ip, udp_bytes);
    }
    store(udp, udp_);
    store(udp + offsetof(UdpHeader, total_bytes), udp_bytes);

    const std::uint64_t pseudo_sum = pseudo_sum_ + udp_bytes.as_stored();
    if (is_offloaded_) {
        store(udp + offsetof(UdpHeader, checksum), fold(pseudo_sum));
    } else if (needs_checksum_) {
        const std::uint16_t checksum =
            checksum_of(pseudo_sum + udp_.from_port.as_stored() + udp_.to_port.as_stored() +
                        udp_bytes.as_stored() + sum_of({udp + sizeof udp_, payload_bytes}));
        // Zero would mean "none"; its other form in ones' complement is sent instead.
        store(udp + offsetof(UdpHeader, checksum),
              checksum == 0 ? std::uint16_t{0xffff} : checksum);
    }
}

/// Returns the header's end.
inline std::byte* UdpTemplate::stamp_ipv4(std::byte* ip, std::uint16_t udp_bytes) const {
    const Be16 ip_bytes = static_cast<std::uint16_t>(sizeof(Ipv4Header) + udp_bytes);
    std::byte* const end = store(ip, std::get<Ipv4Header>(ip_));
    store(ip + offsetof(Ipv4Header, total_bytes), ip_bytes);
    if (!is_offloaded_) {
        store(ip + offsetof(Ipv4Header, checksum), checksum_of(ip_sum_ + ip_bytes.as_stored()));
    }
    return end;
}

} // namespace trunkline::nic::dpdk
