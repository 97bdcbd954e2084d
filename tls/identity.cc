#include "tls/identity.hh"

#include "base/text/words.hh"

#include <boost/locale/utf.hpp>

#include <openssl/sha.h>

#include <array>

namespace trunkline::tls {
namespace {

/// Names end up in file names, comma lists and log lines.
bool is_plain_name(std::string_view name) {
    namespace utf = boost::locale::utf;
    for (const char* next = name.begin(); next != name.end();) {
        const utf::code_point c = utf::utf_traits<char>::decode(next, name.end());
        const bool is_control = c < 0x20 || (c >= 0x7f && c < 0xa0);
        if (c == utf::illegal || c == utf::incomplete || is_control) {
            return false;
        }
    }
    return !name.empty() && name.size() <= name_bytes_max &&
           name.find_first_of("/\\,") == std::string_view::npos;
}

} // namespace

std::string_view region_error(std::string_view region) {
    if (!is_plain_name(region)) {
        return "a region's name must be 1 to 64 bytes of UTF-8 without slashes, commas or control "
               "characters";
    }
    if (region.find('_') != std::string_view::npos) {
        return "a region's name cannot hold '_', which ends the region in a node id";
    }
    return {};
}

std::string_view agent_error(std::string_view agent) {
    if (!is_plain_name(agent)) {
        return "an agent's name must be 1 to 64 bytes of UTF-8 without slashes, commas or control "
               "characters";
    }
    return {};
}

std::string_view tenant_error(std::string_view tenant) {
    if (tenant.size() > name_bytes_max || !text::is_name(tenant, "-")) {
        return "a tenant's name must be 1 to 64 of A-Z, a-z, 0-9 and '-'";
    }
    return {};
}

std::uint64_t tenant_number(std::string_view tenant) {
    std::array<std::uint64_t, SHA256_DIGEST_LENGTH / sizeof(std::uint64_t)> digest{};
    if (tenant != default_tenant) {
        ::SHA256(reinterpret_cast<const unsigned char*>(tenant.data()), tenant.size(),
                 reinterpret_cast<unsigned char*>(digest.data()));
    }
    return digest[0];
}

std::string_view identity_error(const Identity& identity) {
    for (const std::string_view error : {region_error(identity.region), agent_error(identity.agent),
                                         tenant_error(identity.tenant)}) {
        if (!error.empty()) {
            return error;
        }
    }
    return {};
}

} // namespace trunkline::tls
