#include "services/tunnel/settings.hh"

namespace trunkline::gateway::tunnel {

namespace syntax {
namespace {

using std::nullopt;
using std::optional;
using std::string;
using std::string_view;

optional<TunnelSpec> parse_tunnel(string_view value) {
    auto words = text::split(value, text::spaces);
    std::erase(words, "");
    if (words.size() != 4 || !name("-._").parse(words[0]) || !node_ids().parse(words[2])) {
        return nullopt;
    }
    const auto listen = tunnel_listen().parse(words[1]);
    const auto target = tunnel_target().parse(words[3]);
    if (!listen || !target) {
        return nullopt;
    }
    return TunnelSpec{string(words[0]), *listen, string(words[2]), *target};
}

optional<TunnelRule> parse_tunnel_rule(string_view value) {
    const std::size_t colon = value.rfind(':');
    const string_view port_text = value.substr(colon + 1);
    const auto port = port_text == "*" ? 0 : number(1, 65535).parse(port_text);
    const string_view place = value.substr(0, colon);
    const std::size_t slash = place.find('/');
    const auto host = host_port(0).parse(place.substr(0, slash));
    if (colon == string_view::npos || !port || !host || host->port != 0) {
        return nullopt;
    }
    TunnelRule rule{.port = static_cast<std::uint16_t>(*port)};
    if (slash != string_view::npos) {
        rule.network = IpNetwork::parse(host->host + string(place.substr(slash)));
    } else if (const auto address = IpAddress::parse(host->host)) {
        rule.network = IpNetwork{*address, 128};
    } else {
        rule.name = host->host;
    }
    return rule.network || !rule.name.empty() ? optional(rule) : nullopt;
}

} // namespace

Syntax<HostPort> tunnel_listen() {
    return {"a port, or IP:port", [](string_view value) -> optional<HostPort> {
                if (const auto port = number(1, 65535).parse(value)) {
                    return HostPort{"", static_cast<std::uint16_t>(*port)};
                }
                const auto address = tunnel_target().parse(value);
                return address && IpAddress::parse(address->host) ? address : nullopt;
            }};
}

Syntax<HostPort> tunnel_target() {
    return {"host:port, with an IPv6 address in brackets", [](string_view value) {
                constexpr std::size_t dns_name_bytes_max = 253;
                const auto target = host_port(0).parse(value);
                const bool valid =
                    target && target->port != 0 && target->host.size() <= dns_name_bytes_max;
                return valid ? target : nullopt;
            }};
}

Syntax<std::vector<TunnelSpec>> tunnels() {
    return list_of<TunnelSpec>("up to " + std::to_string(tunnels_max) +
                                   " of ID [IP:]PORT NODE HOST:PORT with commas between them",
                               parse_tunnel, tunnels_max);
}

Syntax<std::vector<TunnelRule>> tunnel_rules() {
    return list_of<TunnelRule>("host:port with commas between them, where a host may be a network "
                               "such as 10.0.0.0/8 or [2001:db8::]/32, and a port may be *",
                               parse_tunnel_rule);
}

} // namespace syntax

std::vector<Key> keys() {
    using namespace syntax;
    return {
        live("tunnels", &Settings::tunnels, "", tunnels()),
        live("tunnel_allow", &Settings::allow, "", tunnel_rules()),
        key("tunnel_bind_address", &Settings::bind_address, "127.0.0.1", ip_address()),
        live("tunnel_connections_max", &Settings::connections_max, "4096", number(1, 1048576)),
        live("tunnel_window_bytes", &Settings::window_bytes, "8 MiB", bytes(16 * kib, gib)),
        live("tunnel_outage_ms", &Settings::outage, "600000", milliseconds(1)),
        live("tunnel_stall_ms", &Settings::stall, "300000", milliseconds(1)),
    };
}

void check_keys(Config& config, const GivenValues& given) {
    const std::vector<TunnelSpec>& tunnels = config.of<Settings>().tunnels;
    for (const TunnelSpec& tunnel : tunnels) {
        if (std::ranges::count(tunnels, tunnel.id, &TunnelSpec::id) > 1) {
            throw given.error("tunnels", "has the id " + tunnel.id + " twice");
        }
    }
}

} // namespace trunkline::gateway::tunnel
