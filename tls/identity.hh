#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace trunkline::tls {

/// The URI in a certificate's subjectAltName that makes it a gateway's.
inline constexpr std::string_view gateway_uri = "urn:trunkline:gateway";
inline constexpr std::string_view default_tenant = "default";
inline constexpr std::size_t name_bytes_max = 64;

/// Who a certificate says its holder is.
struct Identity {
    std::string region; // OU
    std::string agent;  // CN
    std::string tenant; // O
    bool is_gateway = false;

    std::string node() const { return region + "_" + agent; }
    bool operator==(const Identity&) const = default;
};

/// What stands for a tenant on lanes: 0 for the default one, or else the start of its name's
/// SHA-256.
std::uint64_t tenant_number(std::string_view tenant);

/// Each of these says what is wrong with a name, or is empty if nothing is.
std::string_view region_error(std::string_view region);
std::string_view agent_error(std::string_view agent);
std::string_view tenant_error(std::string_view tenant);
std::string_view identity_error(const Identity& identity);

} // namespace trunkline::tls
