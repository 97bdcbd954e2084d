#include "nic/dpdk/build.hh"

namespace trunkline::nic::dpdk {
namespace {

constexpr std::size_t frame_bytes_min = 60;

bool tags_in_software(const Interface& interface) {
    return interface.vlan != 0 && !interface.offloads.vlan_tag;
}

std::byte* store_link_header(const Interface& interface, const Mac& to, std::uint16_t type,
                             std::byte* frame) {
    if (!tags_in_software(interface)) {
        return store(frame, EthernetHeader{to, interface.mac, type});
    }
    frame = store(frame, EthernetHeader{to, interface.mac, ether_type_vlan});
    return store(frame, VlanHeader{interface.vlan, type});
}

std::size_t build_arp(const Interface& interface, const Mac& to, ArpHeader arp, std::byte* frame) {
    arp.sender_mac = interface.mac;
    arp.sender_ip = interface.ip;
    std::memset(frame, 0, frame_bytes_min);
    store(store_link_header(interface, to, ether_type_arp, frame), arp);
    return frame_bytes_min;
}

} // namespace

std::size_t link_header_bytes(const Interface& interface) {
    return sizeof(EthernetHeader) + (tags_in_software(interface) ? sizeof(VlanHeader) : 0);
}

std::size_t build_arp_request(const Interface& interface, std::uint32_t ip, std::byte* frame) {
    return build_arp(interface, broadcast_mac, {.operation = arp_request, .target_ip = ip}, frame);
}

std::size_t build_arp_reply(const Interface& interface, const Arp& request, std::byte* frame) {
    const ArpHeader reply{
        .operation = arp_reply, .target_mac = request.sender_mac, .target_ip = request.sender_ip};
    return build_arp(interface, request.sender_mac, reply, frame);
}

std::size_t build_echo_reply(const Interface& interface, const EchoRequest& request,
                             std::byte* frame) {
    const std::size_t total_bytes = sizeof(Ipv4Header) + sizeof(IcmpHeader) + request.body.size();
    Ipv4Header ip{.total_bytes = static_cast<std::uint16_t>(total_bytes),
                  .protocol = ip_protocol_icmp,
                  .from = interface.ip,
                  .to = request.from_ip};
    ip.checksum = checksum_of(sum_of(object_bytes(ip)));
    // A reply's type and code are zero, so the body is all that there is to sum.
    const IcmpHeader icmp{icmp_echo_reply, 0, checksum_of(sum_of(request.body))};

    std::byte* end = store_link_header(interface, request.from_mac, ether_type_ipv4, frame);
    end = store(store(store(end, ip), icmp), request.body);
    return static_cast<std::size_t>(end - frame);
}

UdpTemplate::UdpTemplate(const Interface& interface, const Mac& next_hop, std::uint16_t from_port,
                         const Endpoint& to, Payload payload)
    : ip_{.protocol = ip_protocol_udp, .from = interface.ip, .to = to.ip.to_ipv4()},
      udp_{.from_port = from_port, .to_port = to.port}, link_bytes_(link_header_bytes(interface)),
      ip_sum_(sum_of(object_bytes(ip_))), pseudo_sum_(pseudo_header_sum(ip_.from, ip_.to)),
      is_offloaded_(interface.offloads.checksums), payload_(payload) {
    store_link_header(interface, next_hop, ether_type_ipv4, link_.data());
}

void UdpTemplate::stamp(std::byte* frame, std::size_t payload_bytes) const {
    const Be16 udp_bytes = static_cast<std::uint16_t>(sizeof udp_ + payload_bytes);
    const Be16 ip_bytes = static_cast<std::uint16_t>(sizeof ip_ + udp_bytes);
    std::byte* const ip = frame + link_bytes_;
    std::byte* const udp = ip + sizeof ip_;

    store(frame, link_); // One fixed-size copy; without a tag, the IP header covers its end.
    store(ip, ip_);
    store(ip + offsetof(Ipv4Header, total_bytes), ip_bytes);
    store(udp, udp_);
    store(udp + offsetof(UdpHeader, total_bytes), udp_bytes);

    const std::uint64_t pseudo_sum = pseudo_sum_ + udp_bytes.as_stored();
    if (is_offloaded_) {
        store(udp + offsetof(UdpHeader, checksum), fold(pseudo_sum));
        return;
    }
    store(ip + offsetof(Ipv4Header, checksum), checksum_of(ip_sum_ + ip_bytes.as_stored()));
    if (payload_ == Payload::sealed) {
        return;
    }
    const std::uint16_t checksum =
        checksum_of(pseudo_sum + udp_.from_port.as_stored() + udp_.to_port.as_stored() +
                    udp_bytes.as_stored() + sum_of({udp + sizeof udp_, payload_bytes}));
    // Zero would mean "none"; its other form in ones' complement is sent instead.
    store(udp + offsetof(UdpHeader, checksum), checksum == 0 ? std::uint16_t{0xffff} : checksum);
}

} // namespace trunkline::nic::dpdk
