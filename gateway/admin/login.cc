#include "gateway/admin/login.hh"

#include "base/os/peer_user.hh"
#include "base/text/base64.hh"
#include "base/text/words.hh"
#include "gateway/clients/clients.hh"
#include "gateway/state/state_dir.hh"

namespace trunkline::gateway {

bool is_from_local_operator(int socket, const Host& host) {
    const std::optional<uid_t> user = loopback_peer_user(socket);
    if (!user || is_owner(*user)) {
        return user.has_value();
    }
    const Config& config = host.on_setup.config;
    const ClientIdentity client{.uid = user};
    const std::string_view tenant = tenant_of(client, config, host.identity);
    return (!config.tenant_namespacing || config.is_superuser(tenant)) &&
           !host.clients.binds({.access = access_within(tenant, config), .uid = user}, config) &&
           may_connect(*user, host.state_dir.socket_path());
}

bool has_password(std::string_view authorization, std::string_view password) {
    constexpr std::string_view scheme = "basic ";
    if (password.empty() || text::lower(authorization.substr(0, scheme.size())) != scheme) {
        return false;
    }
    const std::string given = from_base64(authorization.substr(scheme.size())).value_or("");
    const std::size_t colon = given.find(':');
    return colon != std::string::npos && tls::is_same_secret(given.substr(colon + 1), password);
}

} // namespace trunkline::gateway
