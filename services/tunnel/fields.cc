#include "services/tunnel/fields.hh"

namespace trunkline::gateway::tunnel {
namespace {

/// The control core parses them.
constexpr std::size_t fields_bytes_max = 16 * kib;

HostPort address_in(const Fields& fields, const std::string& side,
                    const syntax::Syntax<HostPort>& syntax, const char* allowed_hosts) {
    std::string host = field(fields, side + "_host", syntax::line(allowed_hosts));
    if (host.starts_with('[') && host.ends_with(']')) {
        host = host.substr(1, host.size() - 2);
    }
    const auto port = field(fields, side + "_port", syntax::number(1, UINT16_MAX));
    const auto address = syntax.parse(HostPort{host, static_cast<std::uint16_t>(port)}.to_string());
    if (!address) {
        throw std::invalid_argument(side + "_host must be " + allowed_hosts);
    }
    return *address;
}

} // namespace

Fields parse_fields(std::string_view json) {
    if (json.size() > fields_bytes_max) {
        throw std::invalid_argument("a request about tunnels has at most 16 KiB");
    }
    std::optional<Fields> fields =
        trunkline::parse_fields(json.empty() ? "{}" : json, Nested::refused);
    if (!fields) {
        throw std::invalid_argument("a request about tunnels is a JSON object of strings");
    }
    return std::move(*fields);
}

HostPort target_in(const Fields& fields) {
    return address_in(fields, "dst", syntax::tunnel_target(), "a host name or an IP address");
}

std::string id_in(const Fields& fields) {
    return field(fields, "stunnel_id", syntax::name("-._"));
}

Definition Definition::of(const Fields& fields) {
    Definition definition{{.id = id_in(fields)}};
    TunnelSpec& spec = definition.spec;
    if (fields.contains("src_host")) {
        spec.listen = address_in(fields, "src", syntax::tunnel_listen(), "an IP address");
    } else {
        spec.listen.port = field(fields, "src_port", syntax::number(1, UINT16_MAX));
    }
    spec.via = field(fields, "dst_region", syntax::name("-.")) + "_";
    spec.via += field(fields, "dst_agent", syntax::name("-._"));
    spec.target = target_in(fields);
    for (const char* name : {"src_plugin", "dst_plugin", "buffer_size"}) {
        if (const auto found = fields.find(name); found != fields.end()) {
            if (found->second.size() > UINT8_MAX) {
                throw std::invalid_argument(std::string(name) + " has at most 255 bytes");
            }
            definition.echoed.insert(*found);
        }
    }
    return definition;
}

Fields Definition::fields() const {
    const std::size_t separator = spec.via.find('_');
    Fields all = echoed;
    all.insert({{"stunnel_id", spec.id},
                {"src_port", std::to_string(spec.listen.port)},
                {"dst_region", spec.via.substr(0, separator)},
                {"dst_agent", spec.via.substr(separator + 1)},
                {"dst_host", spec.target.host},
                {"dst_port", std::to_string(spec.target.port)}});
    if (!spec.listen.host.empty()) {
        all.emplace("src_host", spec.listen.host);
    }
    return all;
}

} // namespace trunkline::gateway::tunnel
