#include "gateway/config/unknown_key.hh"

#include "base/text/words.hh"
#include "gateway/config/keys.hh"

#include <algorithm>
#include <array>

namespace trunkline::gateway {
namespace {

struct CrescoKey {
    std::string_view name;
    std::string_view fate;
};

constexpr std::string_view no_roles = "every gateway is a region's, and agents are its clients";
constexpr std::string_view no_discovery = "peers are listed, or learned from advertisements";
constexpr std::string_view port_follows_host =
    "a peer's port follows its host, as in global_controller_host = HOST:PORT, or else is 32010";
constexpr std::string_view no_console = "the dashboard and the metrics are on admin_port";

/// Those that a gateway does not have. docs/migration.md lists them too.
constexpr auto cresco_keys = std::to_array<CrescoKey>({
    {"is_region", no_roles},
    {"is_agent", no_roles},
    {"regional_controller_host", "agents are a gateway's clients; gateways to dial go in "
                                 "regional_peers"},
    {"discovery_port", port_follows_host},
    {"discovery_port_remote", port_follows_host},
    {"netdiscoveryport", no_discovery},
    {"global_controller_port", no_discovery},
    {"regional_controller_port", no_discovery},
    {"discovery_secret_region", "no controller joins a gateway, so leave this secret out"},
    {"discovery_secret_agent", "no agent joins a gateway, so leave this secret out"},
    {"enable_wsapi", "wsapi is off unless wsapi_port is set; Cresco's is 8282"},
    {"port", no_console},
    {"enable_console", no_console},
    {"enable_dashboard", no_console},
    {"broker_security_enabled", "tenants are kept apart unless tenant_namespacing is false"},
    {"broker_require_client_auth", "links and client_port always need a certificate"},
    {"security_regional_ca", "certificates come from the authorities in tls_ca"},
    {"agentconfig", "name the file with -c FILE"},
});

/// Whether `typed` is `name` with a slip of the fingers, or without its unit.
bool is_slip_for(std::string_view typed, std::string_view name) {
    for (const std::string_view unit : {"_ms", "_sec", "_bytes"}) {
        if (name.ends_with(unit) && name.substr(0, name.size() - unit.size()) == typed) {
            return true;
        }
    }
    const std::size_t edits = text::edit_distance(typed, name);
    // Two edits make another word of a short name, and another secret of a secret's.
    const bool is_long = name.size() >= 20 && !Key{.name = name}.is_secret();
    return edits <= 1 || (edits == 2 && (is_long || std::ranges::is_permutation(typed, name)));
}

} // namespace

std::string explain_unknown_key(std::string_view name) {
    const std::string shown = text::printable(name);
    if (const auto* known = std::ranges::find(cresco_keys, name, &CrescoKey::name);
        known != cresco_keys.end()) {
        return "Cresco's key " + shown + " is ignored: " + std::string(known->fate);
    }
    std::string typed = shown;
    std::ranges::replace_if(typed, [](char c) { return c == '-' || c == '.'; }, '_');
    const Key* nearest = nullptr;
    for (const Key& key : config_keys()) {
        if (is_slip_for(typed, key.name) &&
            (nearest == nullptr ||
             text::edit_distance(typed, key.name) < text::edit_distance(typed, nearest->name))) {
            nearest = &key;
        }
    }
    return "unknown key " + shown + " is ignored" +
           (nearest != nullptr ? "; the nearest is " + std::string(nearest->name) : "");
}

} // namespace trunkline::gateway
