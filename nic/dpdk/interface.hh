#pragma once

#include "base/address.hh"

namespace trunkline::nic::dpdk {

using Mac = std::array<std::uint8_t, 6>;

inline constexpr Mac broadcast_mac{0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
inline constexpr IpAddress all_nodes{{0xff, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

/// The IPv6 group that is asked for the owner of `ip` (RFC 4291, section 2.7.1).
inline IpAddress solicited_node_group(const IpAddress& ip) {
    const auto& own = ip.bytes;
    return {{0xff, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xff, own[13], own[14], own[15]}};
}

inline Mac mac_of_group(const IpAddress& group) {
    return {0x33, 0x33, group.bytes[12], group.bytes[13], group.bytes[14], group.bytes[15]};
}

/// The port as its network sees it. It has one address, and speaks only that address's family.
struct Interface {
    Mac mac{};
    IpAddress ip;
    std::uint8_t prefix_length = 24; // As written: of 32 bits for IPv4.
    IpAddress router_ip;             // Unspecified if there is none.
    std::uint16_t vlan = 0;
    bool offloads_checksums = false; // The device fills in those of IPv4 and UDP.

    bool is_on_link(const IpAddress& other) const {
        if (other.is_ipv4() != ip.is_ipv4()) {
            return false;
        }
        return other.is_ipv4()
                   ? ((other.to_ipv4() ^ ip.to_ipv4()) & ~ipv4_host_mask()) == 0
                   : other.is_link_local() || IpNetwork::of(ip, prefix_length).contains(other);
    }

    /// False for addresses that name no one host that the port can talk to: unset, loopback,
    /// multicast, broadcast, or of the other family.
    bool is_host(const IpAddress& other) const {
        if (other.is_ipv4() != ip.is_ipv4()) {
            return false;
        }
        return other.is_ipv4()
                   ? is_ipv4_host(other.to_ipv4())
                   : !other.is_unspecified() && !other.is_loopback() && !other.is_multicast();
    }

    /// The same, for an address in host order.
    bool is_ipv4_host(std::uint32_t other) const {
        const std::uint32_t first_octet = other >> 24;
        const bool is_subnet_broadcast =
            prefix_length < 31 && other == (ip.to_ipv4() | ipv4_host_mask());
        return first_octet != 0 && first_octet != 127 && first_octet < 224 && !is_subnet_broadcast;
    }

    /// A network of one address, as Google Cloud gives, has its router outside.
    bool can_route_through(const IpAddress& router) const {
        const bool is_alone = prefix_length == (ip.is_ipv4() ? 32 : 128);
        return router != ip && is_host(router) && (is_alone || is_on_link(router));
    }

    /// The neighbour that takes a packet for `to`, if there is one.
    std::optional<IpAddress> next_hop(const IpAddress& to) const {
        if (to == ip || !is_host(to)) {
            return std::nullopt;
        }
        if (is_on_link(to)) {
            return to;
        }
        return router_ip.is_unspecified() ? std::nullopt : std::optional(router_ip);
    }

    std::uint32_t ipv4_host_mask() const {
        return static_cast<std::uint32_t>(0xffff'ffffULL >> prefix_length);
    }
};

} // namespace trunkline::nic::dpdk
