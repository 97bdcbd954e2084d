#pragma once

#include "base/bytes.hh"
#include "base/text/words.hh"
#include "gateway/config/config.hh"

#include <functional>
#include <string_view>

/// The kinds of value that a key can take.
namespace trunkline::gateway::syntax {

inline constexpr std::size_t gib = 1024 * mib;

/// A parser, and the words that tell a user what it accepts.
template <typename T>
struct Syntax {
    std::string allowed;
    std::function<std::optional<T>(std::string_view)> parse;
};

struct InterfaceAddress {
    IpAddress ip;
    std::uint8_t prefix_length = 0;
};

Syntax<std::uint64_t> number(std::uint64_t min, std::uint64_t max);
/// From 0.
Syntax<double> decimal(unsigned max);
Syntax<std::uint64_t> bytes(std::uint64_t min, std::uint64_t max);
/// Both go up to a day.
Syntax<std::chrono::milliseconds> milliseconds(std::uint64_t min);
Syntax<std::chrono::milliseconds> seconds(std::uint64_t min, unsigned days_max = 1);
Syntax<std::vector<unsigned>> cores(unsigned max);

Syntax<bool> boolean();
Syntax<std::optional<bool>> boolean_or_auto();
Syntax<PollMode> poll_mode();
Syntax<std::string> log_level();

Syntax<std::string> name(std::string_view punctuation);
Syntax<std::vector<std::string>> node_ids();
Syntax<std::vector<std::string>> topic_wildcards();
Syntax<std::vector<std::string>> tenants();
Syntax<std::vector<std::string>> host_names();
// Both look users up.
Syntax<std::uint32_t> user();
Syntax<std::vector<TenantUser>> tenant_users();
Syntax<std::string> line(std::string allowed);
inline Syntax<std::string> text_line() {
    return line("text without control characters");
}
/// Too long to be guessed over a network.
inline Syntax<std::string> password() {
    return {"16 bytes or more, without control characters", [](std::string_view value) {
                return value.size() >= 16 ? text_line().parse(value) : std::nullopt;
            }};
}
Syntax<std::vector<std::string>> arguments();

Syntax<std::string> ip_address();
Syntax<IpAddress> router_address();
Syntax<InterfaceAddress> interface_address();
Syntax<HostPort> host_port(std::uint16_t default_port);
Syntax<std::vector<HostPort>> host_ports(std::uint16_t default_port);
/// A port that is left out is 0.
Syntax<std::vector<HostPort>> ip_ports(std::size_t count_max);
Syntax<std::vector<IpNetwork>> ip_networks();
Syntax<std::string> dpdk_device();
Syntax<std::vector<std::string>> topics();

template <typename T>
Syntax<std::vector<T>> list_of(std::string allowed,
                               std::function<std::optional<T>(std::string_view)> parse_item,
                               std::size_t count_max = SIZE_MAX) {
    return {std::move(allowed),
            [parse_item = std::move(parse_item),
             count_max](std::string_view value) -> std::optional<std::vector<T>> {
                std::vector<T> list;
                // An empty item is refused: it is the sign of a list that goes on in the next line.
                for (const std::string_view written : text::split(value, ",")) {
                    const std::optional<T> item = parse_item(written);
                    if (!item || list.size() == count_max) {
                        return std::nullopt;
                    }
                    list.push_back(*item);
                }
                return list;
            }};
}

} // namespace trunkline::gateway::syntax
