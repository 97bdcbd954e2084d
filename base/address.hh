#pragma once

#include <array>
#include <bit>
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

    /// In host order. Built in whole words, since == would stall on narrower stores.
    static constexpr IpAddress from_ipv4(std::uint32_t number) {
        return std::bit_cast<IpAddress>(
            std::array<std::uint64_t, 2>{0, __builtin_bswap64(0xffff'0000'0000U | number)});
    }
    static constexpr IpAddress ipv6_loopback() {
        return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
    }
    /// In host order. It means nothing unless is_ipv4().
    std::uint32_t to_ipv4() const {
        return __builtin_bswap32(std::bit_cast<std::array<std::uint32_t, 4>>(bytes)[3]);
    }

    bool is_ipv4() const { return *this == from_ipv4(to_ipv4()); }
    bool is_unspecified() const { return *this == IpAddress{} || *this == from_ipv4(0); }
    bool is_loopback() const { return is_ipv4() ? bytes[12] == 127 : *this == ipv6_loopback(); }
    bool is_link_local() const {
        return is_ipv4() ? to_ipv4() >> 16U == 0xa9fe : bytes[0] == 0xfe && bytes[1] >> 6U == 2;
    }
    /// Includes IPv4's broadcast address.
    bool is_multicast() const {
        return is_ipv4() ? bytes[12] >> 4U == 0xe || to_ipv4() == UINT32_MAX : bytes[0] == 0xff;
    }

    bool operator==(const IpAddress& other) const { // The default may call memcmp().
        return std::bit_cast<__uint128_t>(bytes) == std::bit_cast<__uint128_t>(other.bytes);
    }
};

struct IpNetwork {
    IpAddress base;
    unsigned prefix_length = 0; ///< Of all 128 bits, so 96 more than is written for IPv4.

    /// Takes `address/length`, with no bit set beyond the length.
    static std::optional<IpNetwork> parse(std::string_view text);
    /// The one that `ip` is in. The length is as written: of 32 bits for IPv4.
    static IpNetwork of(const IpAddress& ip, unsigned written_length);
    /// No IPv6 network contains an IPv4 address, not even ::/0.
    bool contains(const IpAddress& address) const;

    bool operator==(const IpNetwork&) const = default;
};

/// An address still to be resolved. The host is a name or an IP address, without brackets.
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

/// An IP address and a port, which is in host order.
struct Endpoint {
    IpAddress ip;
    std::uint16_t port = 0;

    std::string to_string() const { return HostPort{ip.to_string(), port}.to_string(); }
    bool operator==(const Endpoint&) const = default;
};

} // namespace trunkline
