#pragma once

#include <cstdint>

namespace trunkline::nic {

/// An IPv4 address and a UDP port, both in host order.
struct UdpAddress {
    std::uint32_t ip = 0;
    std::uint16_t port = 0;

    bool operator==(const UdpAddress&) const = default;
};

} // namespace trunkline::nic
