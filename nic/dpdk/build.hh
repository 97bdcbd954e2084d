#pragma once

#include "nic/dpdk/parse.hh"

// Writes Ethernet frames into buffers that have room for the MTU.
namespace trunkline::nic::dpdk {

/// The Ethernet header, with its VLAN tag. Writing a tag costs nothing, so no device is asked to.
inline std::size_t link_header_bytes(const Interface& interface) {
    return sizeof(EthernetHeader) + (interface.vlan != 0 ? sizeof(VlanHeader) : 0);
}

inline std::size_t ip_header_bytes(const Interface& interface) {
    return interface.ip.is_ipv4() ? sizeof(Ipv4Header) : sizeof(Ipv6Header);
}

// Each returns the frame's size.

/// Asks who has `ip`.
std::size_t build_request(const Interface& interface, const IpAddress& ip, std::byte* frame);
std::size_t build_reply(const Interface& interface, const Discovery& request, std::byte* frame);
/// Tells all neighbours the port's MAC address.
std::size_t build_announcement(const Interface& interface, std::byte* frame);
/// Tells switches that filter IPv6 multicast to pass on the requests for the port's address.
std::size_t build_group_report(const Interface& interface, std::byte* frame);
std::size_t build_echo_reply(const Interface& interface, const EchoRequest& request,
                             std::byte* frame);

/// Over IPv4, a sealed payload needs no UDP checksum, and gets one only from an offload. IPsec's
/// UDP packets go without for the same reason (RFC 3948).
enum class Payload : std::uint8_t { plain, sealed };

/// The headers of a series of datagrams to one address. All that does not depend on the payload is
/// worked out once.
class UdpTemplate {
public:
    UdpTemplate(const Interface& interface, const Mac& next_hop, std::uint16_t from_port,
                const Endpoint& to, Payload payload = Payload::plain);

    static std::size_t header_bytes(const Interface& interface) {
        return link_header_bytes(interface) + ip_header_bytes(interface) + sizeof(UdpHeader);
    }

    /// Writes the headers in front of a payload that already lies at header_bytes().
    void stamp(std::byte* frame, std::size_t payload_bytes) const;

private:
    std::byte* stamp_ipv4(std::byte* ip, std::uint16_t udp_bytes) const;

    std::array<std::byte, sizeof(EthernetHeader) + sizeof(VlanHeader)> link_{};
    std::variant<Ipv4Header, Ipv6Header> ip_;
    UdpHeader udp_;
    std::size_t link_bytes_;
    std::uint64_t ip_sum_ = 0;
    std::uint64_t pseudo_sum_ = 0;
    bool is_offloaded_;
    bool needs_checksum_;
};

} // namespace trunkline::nic::dpdk
