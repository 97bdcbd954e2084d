#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace trunkline {

/// An address of either family. IPv4 is held as IPv4-mapped IPv6, so the two spellings are one.
struct IpAddress {
    std::array<std::uint8_t, 16> bytes{};

    /// Takes a literal, without brackets or a zone.
    static std::optional<IpAddress> parse(std::string_view text);
    std::string to_string() const;

    bool is_ipv4() const;
    bool is_unspecified() const;
    bool is_loopback() const;
    bool is_link_local() const;
    /// Includes IPv4's broadcast address.
    bool is_multicast() const;

    bool operator==(const IpAddress&) const = default;
};

struct IpNetwork {
    IpAddress base;
    unsigned prefix_length = 0; ///< Of all 128 bits, so 96 more than is written for IPv4.

    /// Takes `address/length`, with no bit set beyond the length.
    static std::optional<IpNetwork> parse(std::string_view text);
    /// No IPv6 network contains an IPv4 address, not even ::/0.
    bool contains(const IpAddress& address) const;

    bool operator==(const IpNetwork&) const = default;
};

/// An address to dial. The host is a name or an IP address, without brackets.
struct HostPort {
    std::string host;
    std::uint16_t port = 0;

    /// `host:port`, with an IPv6 address in brackets.
    std::string to_string() const {
        const bool ipv6 = host.find(':') != std::string::npos;
        return (ipv6 ? '[' + host + ']' : host) + ':' + std::to_string(port);
    }
    bool operator==(const HostPort&) const = default;
};

} // namespace trunkline
