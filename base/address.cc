#include "base/address.hh"

#include "base/text/decimal.hh"

#include <arpa/inet.h>

#include <algorithm>

namespace trunkline {
namespace {

constexpr unsigned address_bits = 128;
constexpr unsigned mapped_bits = 96;
constexpr std::size_t ipv4_offset = mapped_bits / 8;

IpAddress masked(IpAddress address, unsigned prefix_length) {
    for (std::uint8_t& byte : address.bytes) {
        const unsigned kept = std::min(prefix_length, 8U);
        byte &= 0xff00U >> kept;
        prefix_length -= kept;
    }
    return address;
}

} // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
    if (text.find('\0') != std::string_view::npos) {
        return std::nullopt;
    }
    const std::string literal(text);
    IpAddress address = from_ipv4(0);
    if (inet_pton(AF_INET, literal.c_str(), &address.bytes[ipv4_offset]) != 1 &&
        inet_pton(AF_INET6, literal.c_str(), address.bytes.data()) != 1) {
        return std::nullopt;
    }
    return address;
}

std::string IpAddress::to_string() const {
    std::array<char, INET6_ADDRSTRLEN> text{};
    return is_ipv4() ? inet_ntop(AF_INET, &bytes[ipv4_offset], text.data(), text.size())
                     : inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

std::optional<IpNetwork> IpNetwork::parse(std::string_view text) {
    const std::size_t slash = text.find('/');
    const std::string_view literal = text.substr(0, slash);
    const auto base = IpAddress::parse(literal);
    if (slash == std::string_view::npos || !base) {
        return std::nullopt;
    }
    const auto written = parse_decimal<std::uint8_t>(text.substr(slash + 1));
    const bool dotted = literal.find(':') == std::string_view::npos;
    const unsigned length = written.value_or(0) + (dotted ? mapped_bits : 0);
    if (!written || length > address_bits || masked(*base, length) != *base) {
        return std::nullopt;
    }
    return IpNetwork{*base, length};
}

IpNetwork IpNetwork::of(const IpAddress& ip, unsigned written_length) {
    const unsigned length = written_length + (ip.is_ipv4() ? mapped_bits : 0);
    return {masked(ip, length), length};
}

bool IpNetwork::contains(const IpAddress& address) const {
    return address.is_ipv4() == base.is_ipv4() && masked(address, prefix_length) == base;
}

} // namespace trunkline
