#pragma once

#include "nic/dpdk/parse.hh"

// Writes Ethernet frames into buffers that have room for the MTU.
namespace trunkline::nic::dpdk {

/// The Ethernet header, with a VLAN tag unless the device adds that.
std::size_t link_header_bytes(const Interface& interface);

/// Each returns the frame's size. A request for our own address is an announcement.
std::size_t build_arp_request(const Interface& interface, std::uint32_t ip, std::byte* frame);
std::size_t build_arp_reply(const Interface& interface, const Arp& request, std::byte* frame);
std::size_t build_echo_reply(const Interface& interface, const EchoRequest& request,
                             std::byte* frame);

/// A sealed payload needs no UDP checksum, and gets one only from an offload. IPsec's UDP packets
/// go without for the same reason (RFC 3948).
enum class Payload : std::uint8_t { plain, sealed };

/// The headers of a series of datagrams to one address. All that does not depend on the payload is
/// worked out once.
class UdpTemplate {
public:
    UdpTemplate(const Interface& interface, const Mac& next_hop, std::uint16_t from_port,
                const Endpoint& to, Payload payload = Payload::plain);

    static std::size_t header_bytes(const Interface& interface) {
        return link_header_bytes(interface) + sizeof(Ipv4Header) + sizeof(UdpHeader);
    }

    /// Writes the headers in front of a payload that already lies at header_bytes().
    void stamp(std::byte* frame, std::size_t payload_bytes) const;

private:
    std::array<std::byte, sizeof(EthernetHeader) + sizeof(VlanHeader)> link_{};
    Ipv4Header ip_;
    UdpHeader udp_;
    std::size_t link_bytes_;
    std::uint64_t ip_sum_;
    std::uint64_t pseudo_sum_;
    bool is_offloaded_;
    Payload payload_;
};

} // namespace trunkline::nic::dpdk
