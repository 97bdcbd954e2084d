#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace trunkline::nic::dpdk {

using Mac = std::array<std::uint8_t, 6>;

inline constexpr Mac broadcast_mac{0xff, 0xff, 0xff, 0xff, 0xff, 0xff};

/// What the device does to a packet on its way out.
struct Offloads {
    bool checksums = false; // Of IPv4 and UDP.
    bool vlan_tag = false;
};

/// The port as its network sees it. Addresses are in host order.
struct Interface {
    Mac mac{};
    std::uint32_t ip = 0;
    std::uint8_t prefix_length = 24;
    std::uint32_t router_ip = 0;
    std::uint16_t vlan = 0;
    Offloads offloads;

    std::uint32_t host_mask() const {
        return static_cast<std::uint32_t>(0xffff'ffffULL >> prefix_length);
    }

    bool is_on_link(std::uint32_t other) const { return ((other ^ ip) & ~host_mask()) == 0; }

    /// False for addresses that name no one host: unset, loopback, multicast, broadcast.
    bool is_host(std::uint32_t other) const {
        const std::uint32_t first_octet = other >> 24;
        const bool is_subnet_broadcast = prefix_length < 31 && other == (ip | host_mask());
        return first_octet != 0 && first_octet != 127 && first_octet < 224 && !is_subnet_broadcast;
    }

    /// The neighbour that takes a packet for `to`, if there is one.
    std::optional<std::uint32_t> next_hop(std::uint32_t to) const {
        if (to == ip || !is_host(to)) {
            return std::nullopt;
        }
        if (is_on_link(to)) {
            return to;
        }
        return router_ip != 0 ? std::optional(router_ip) : std::nullopt;
    }
};

} // namespace trunkline::nic::dpdk
