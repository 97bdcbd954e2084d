#include "gateway/config/syntax.hh"

#include "base/text/decimal.hh"
#include "nic/dpdk/device_name.hh"
#include "wire/topic.hh"
#include "wire/wildcard.hh"

#include <arpa/inet.h>
#include <pwd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <utility>

namespace trunkline::gateway::syntax {
namespace {

using std::nullopt;
using std::optional;
using std::string;
using std::string_view;

constexpr std::uint64_t seconds_per_day = 24 * 60 * 60;
constexpr std::array<std::pair<string_view, std::uint64_t>, 3> byte_units{
    {{"GiB", gib}, {"MiB", mib}, {"KiB", kib}}};

optional<std::uint64_t> parse_number(string_view value, std::uint64_t min, std::uint64_t max) {
    const auto number = parse_decimal<std::uint64_t>(value);
    return number && *number >= min && *number <= max ? number : nullopt;
}

string format_bytes(std::uint64_t count) {
    for (const auto& [unit, size] : byte_units) {
        if (count >= size && count % size == 0) {
            return std::to_string(count / size).append(" ").append(unit);
        }
    }
    return std::to_string(count);
}

Syntax<std::chrono::milliseconds> duration(std::uint64_t min, std::chrono::milliseconds unit,
                                           string_view unit_name, unsigned days_max = 1) {
    const auto count = number(min, std::chrono::seconds(seconds_per_day) * days_max / unit);
    return {count.allowed + string(unit_name),
            [=](string_view value) -> optional<std::chrono::milliseconds> {
                const auto units = count.parse(value);
                return units ? optional(unit * static_cast<std::int64_t>(*units)) : nullopt;
            }};
}

template <typename T>
Syntax<T> one_of(string allowed, std::vector<std::pair<string_view, T>> words) {
    return {std::move(allowed), [words = std::move(words)](string_view value) -> optional<T> {
                for (const auto& [word, meaning] : words) {
                    if (word == text::lower(value)) {
                        return optional<T>(std::in_place, meaning);
                    }
                }
                return nullopt;
            }};
}

/// The address in its canonical spelling.
optional<string> parse_ip(int family, string_view value) {
    in6_addr address{};
    std::array<char, INET6_ADDRSTRLEN> canonical{};
    if (inet_pton(family, string(value).c_str(), &address) != 1) {
        return nullopt;
    }
    return inet_ntop(family, &address, canonical.data(), canonical.size());
}

optional<string> parse_bracketed_ipv6(string_view value) {
    if (!value.starts_with('[') || !value.ends_with(']')) {
        return nullopt;
    }
    return parse_ip(AF_INET6, value.substr(1, value.size() - 2));
}

optional<string> parse_host(string_view value) {
    // A resolver would take "32010" or "10.1" for an address that nobody meant.
    if (value.find_first_not_of("0123456789.") == string_view::npos) {
        return parse_ip(AF_INET, value);
    }
    return text::is_name(value, "-._") ? text::lower(value) : parse_bracketed_ipv6(value);
}

optional<HostPort> parse_host_port(string_view value, std::uint16_t default_port) {
    const std::size_t colon = value.ends_with(']') ? string_view::npos : value.rfind(':');
    const auto host = parse_host(value.substr(0, colon));
    const auto port =
        colon == string_view::npos ? default_port : parse_number(value.substr(colon + 1), 1, 65535);
    if (!host || !port) {
        return nullopt;
    }
    return HostPort{*host, static_cast<std::uint16_t>(*port)};
}

bool has_control_characters(string_view value) {
    return std::ranges::any_of(value, [](unsigned char c) { return std::iscntrl(c) != 0; });
}

} // namespace

Syntax<std::uint64_t> number(std::uint64_t min, std::uint64_t max) {
    return {std::to_string(min) + " to " + std::to_string(max),
            [=](string_view value) { return parse_number(value, min, max); }};
}

Syntax<double> decimal(unsigned max) {
    return {"0 to " + std::to_string(max) + ", with or without a decimal point",
            [=](string_view value) {
                double number = 0;
                const auto [end, error] =
                    std::from_chars(value.begin(), value.end(), number, std::chars_format::fixed);
                const bool whole_text = error == std::errc{} && end == value.end();
                return whole_text && number >= 0 && number <= max ? optional(number) : nullopt;
            }};
}

Syntax<std::uint64_t> bytes(std::uint64_t min, std::uint64_t max) {
    return {format_bytes(min) + " to " + format_bytes(max) + ", in bytes, KiB, MiB or GiB",
            [=](string_view value) -> optional<std::uint64_t> {
                for (const auto& [unit, size] : byte_units) {
                    if (text::lower(value).ends_with(text::lower(unit))) {
                        value.remove_suffix(unit.size());
                        const auto count = parse_number(text::trim(value), 0, max / size);
                        return count && *count * size >= min ? optional(*count * size) : nullopt;
                    }
                }
                return parse_number(value, min, max);
            }};
}

Syntax<std::chrono::milliseconds> milliseconds(std::uint64_t min) {
    return duration(min, std::chrono::milliseconds(1), " (milliseconds)");
}

Syntax<std::chrono::milliseconds> seconds(std::uint64_t min, unsigned days_max) {
    return duration(min, std::chrono::seconds(1), " (seconds)", days_max);
}

Syntax<std::vector<unsigned>> cores(unsigned max) {
    return {"core numbers and ranges, such as 2,4-6",
            [=](string_view value) -> optional<std::vector<unsigned>> {
                std::vector<unsigned> list;
                for (const string_view item : text::split(value, ",")) {
                    const auto ends = text::split(item, "-");
                    const auto first = parse_number(ends.front(), 0, max);
                    const auto last = parse_number(ends.back(), first.value_or(0), max);
                    if (!first || !last || ends.size() > 2 || list.size() > max) {
                        return nullopt;
                    }
                    for (auto core = *first; core <= *last; ++core) {
                        list.push_back(core);
                    }
                }
                return list;
            }};
}

Syntax<bool> boolean() {
    return one_of<bool>("true or false", {{"true", true},
                                          {"yes", true},
                                          {"on", true},
                                          {"1", true},
                                          {"false", false},
                                          {"no", false},
                                          {"off", false},
                                          {"0", false}});
}

Syntax<optional<bool>> boolean_or_auto() {
    return {"auto, true or false", [](string_view value) -> optional<optional<bool>> {
                const optional<bool> choice = boolean().parse(value);
                if (!choice && text::lower(value) != "auto") {
                    return nullopt;
                }
                return std::make_optional(choice);
            }};
}

Syntax<PollMode> poll_mode() {
    return one_of<PollMode>("adaptive or busy",
                            {{"adaptive", PollMode::adaptive}, {"busy", PollMode::busy}});
}

Syntax<string> log_level() {
    return one_of<string>(
        "debug, info, warn or error",
        {{"debug", "debug"}, {"info", "info"}, {"warn", "warn"}, {"error", "error"}});
}

Syntax<string> name(string_view punctuation) {
    return {"up to 64 letters, digits and any of \"" + string(punctuation) + '"',
            [punctuation = string(punctuation)](string_view value) {
                const bool valid = value.size() <= 64 && text::is_name(value, punctuation);
                return valid ? optional<string>(value) : nullopt;
            }};
}

Syntax<std::vector<string>> node_ids() {
    return list_of<string>("node ids (region_agent) with commas between them", [](string_view id) {
        const std::size_t separator = id.find('_');
        const bool valid = separator != string_view::npos &&
                           name("-.").parse(id.substr(0, separator)) &&
                           name("-._").parse(id.substr(separator + 1));
        return valid ? optional<string>(id) : nullopt;
    });
}

Syntax<std::vector<string>> topic_wildcards() {
    return list_of<string>("topics with commas between them; * and > are wildcards",
                           [](string_view topic) {
                               const bool valid = wire::wildcard_error(topic).empty() &&
                                                  wire::kind_of(topic) == wire::Kind::topic;
                               return valid ? optional<string>(topic) : nullopt;
                           });
}

Syntax<std::vector<string>> tenants() {
    return list_of<string>("tenants with commas between them", name("-").parse);
}

Syntax<std::vector<string>> host_names() {
    return list_of<string>(
        "host names, without ports, with commas between them", [](string_view host) {
            return text::is_name(host, "-._") ? optional<string>(text::lower(host)) : nullopt;
        });
}

Syntax<std::uint32_t> user() {
    return {"a uid or the name of a user of this host", [](string_view value) {
                const passwd* const named = ::getpwnam(string(value).c_str());
                return named != nullptr
                           ? optional(named->pw_uid)
                           : optional<std::uint32_t>(number(0, UINT32_MAX).parse(value));
            }};
}

Syntax<std::vector<TenantUser>> tenant_users() {
    const auto parse = [](string_view pair) -> optional<TenantUser> {
        const std::vector<string_view> parts = text::split(pair, ":");
        if (parts.size() != 2 || !name("-").parse(parts[1])) {
            return nullopt;
        }
        const optional<std::uint32_t> uid = user().parse(parts[0]);
        return uid ? optional(TenantUser{*uid, string(parts[1])}) : nullopt;
    };
    return list_of<TenantUser>("user:tenant with commas between them, where user is a uid or the "
                               "name of a user of this host",
                               parse);
}

Syntax<string> line(string allowed) {
    return {std::move(allowed), [](string_view value) {
                return has_control_characters(value) ? nullopt : optional<string>(value);
            }};
}

Syntax<std::vector<string>> arguments() {
    return {"arguments separated by spaces", [](string_view value) {
                auto words = text::split(value, text::spaces);
                std::erase(words, "");
                return optional(std::vector<string>(words.begin(), words.end()));
            }};
}

Syntax<string> ip_address() {
    return {"an IPv4 or IPv6 address", [](string_view value) {
                if (value.starts_with('[')) {
                    return parse_bracketed_ipv6(value);
                }
                return parse_ip(value.find(':') == string_view::npos ? AF_INET : AF_INET6, value);
            }};
}

Syntax<IpAddress> router_address() {
    return {"an IP address", IpAddress::parse};
}

Syntax<InterfaceAddress> interface_address() {
    return {"an IP address and a prefix length, such as 192.0.2.10/24 or 2001:db8::10/64",
            [](string_view value) -> optional<InterfaceAddress> {
                const auto parts = text::split(value, "/");
                const IpAddress ip = IpAddress::parse(parts.front()).value_or(IpAddress{});
                const auto prefix_length = parse_number(parts.back(), 1, ip.is_ipv4() ? 32 : 128);
                if (parts.size() != 2 || ip.is_unspecified() || ip.is_loopback() ||
                    !prefix_length) {
                    return nullopt;
                }
                return InterfaceAddress{ip, static_cast<std::uint8_t>(*prefix_length)};
            }};
}

Syntax<HostPort> host_port(std::uint16_t default_port) {
    return {"host or host:port, with an IPv6 address in brackets",
            [=](string_view value) { return parse_host_port(value, default_port); }};
}

Syntax<std::vector<HostPort>> host_ports(std::uint16_t default_port) {
    return list_of<HostPort>(
        "host or host:port with commas between them, and IPv6 addresses in brackets",
        host_port(default_port).parse);
}

Syntax<std::vector<HostPort>> ip_ports(std::size_t count_max) {
    const auto parse = [](string_view value) {
        const auto address = parse_host_port(value, 0);
        const auto ip = address ? IpAddress::parse(address->host) : nullopt;
        return ip && !ip->is_unspecified() && !ip->is_multicast() ? address : nullopt;
    };
    return list_of<HostPort>("up to " + std::to_string(count_max) +
                                 " of IP or IP:port with commas between them, IPv6 addresses in "
                                 "brackets, and no wildcard or multicast address",
                             parse, count_max);
}

Syntax<std::vector<IpNetwork>> ip_networks() {
    return list_of<IpNetwork>("networks such as 10.0.0.0/8 or 2001:db8::/32 with commas between "
                              "them, and no bits set beyond the prefix",
                              IpNetwork::parse);
}

Syntax<string> dpdk_device() {
    return {"a PCI address such as 0000:3b:00.0, a VMBus UUID, or a virtual device such as "
            "net_af_xdp0,iface=eth1",
            [](string_view value) {
                const string_view device = value.substr(0, value.find(','));
                const bool valid = nic::dpdk::is_device_name(device);
                return valid && !has_control_characters(value) ? optional<string>(value) : nullopt;
            }};
}

Syntax<std::vector<string>> topics() {
    return list_of<string>(
        "up to 512 topics with commas between them, and no wildcards",
        [](string_view name) {
            return wire::topic_error(name).empty() ? optional<string>(name) : nullopt;
        },
        512);
}

} // namespace trunkline::gateway::syntax
