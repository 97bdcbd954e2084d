#include "protocols/messaging/port.hh"

#include "base/os/peer_user.hh"
#include "gateway/state/state_dir.hh"
#include "tls/session.hh"

namespace trunkline::gateway {

void PortSettings::resolve(const std::string& name, bool has_own_certificate, const Config& config,
                           const GivenValues& given) {
    constexpr std::size_t exposed_key_bytes_min = 16;
    bind_address = bind_address.empty() ? config.bind_address : bind_address;
    if (port == 0 || IpAddress::parse(bind_address)->is_loopback()) {
        return;
    }
    if (config.tls_ca.empty() && !has_own_certificate) {
        throw given.error(
            name + "_port",
            "would listen on " + bind_address +
                " without TLS; set tls_ca, tls_cert and tls_key, or bind it to loopback");
    }
    if (const std::string& key = config.cresco_service_key;
        !key.empty() && key.size() < exposed_key_bytes_min) {
        throw given.error("cresco_service_key", "needs at least 16 bytes, since " + name +
                                                    "_port listens beyond loopback");
    }
}

void PortSettings::load_credentials(std::string_view name, const Config& config,
                                    Credentials& credentials) const {
    if (port != 0 && !config.tls_cert.empty()) {
        credentials.by_module.try_emplace(
            name, tls::Files{config.tls_ca, config.tls_cert, config.tls_key},
            tls::Peers::any_client, credentials.trust);
    }
}

Port::Port(const Host& host, const PortSettings& settings, Options options)
    : host_(host), options_(std::move(options)),
      is_loopback_(IpAddress::parse(settings.bind_address)->is_loopback()) {
    host.refusals.of(options_.name);
    if (settings.port != 0) {
        handshakes_.listen(listen_tcp({settings.bind_address, settings.port},
                                      std::string(options_.name) + "_port"),
                           std::bind_front(&Port::accept, this));
    }
}

ctrl::Handshake Port::accept(Socket socket) {
    // At once, since the kernel forgets the user when the client closes its end.
    const std::optional<uid_t> uid = is_loopback_ && options_.websocket != WebSocket::always
                                         ? loopback_peer_user(socket.descriptor.get())
                                         : std::nullopt;
    const auto connection = std::make_shared<ctrl::Connection>(
        std::move(socket), [this] { return host_.on_setup.credentials.find(options_.name); });
    return {.connection = connection,
            .has_opening =
                [this, &opening = *connection] {
                    return !opening.early().empty() &&
                           (!is_http(opening) || websocket::parse_upgrade(opening.early()));
                },
            .on_opening = [this, connection, uid] { on_opening(connection, uid); },
            .on_failure =
                [this, connection](Refusal refusal, const std::string& reason) {
                    on_failure(connection,
                               {refusal, refusal == Refusal::limit ? 503U : 408U, reason});
                }};
}

// No command of STOMP starts as GET does.
bool Port::is_http(ctrl::Connection& connection) const {
    return options_.websocket == WebSocket::always ||
           (options_.websocket == WebSocket::if_asked && connection.early().starts_with('G'));
}

void Port::on_opening(const ConnectionRef& connection, std::optional<uid_t> uid) {
    Upgrade upgrade;
    if (is_http(*connection)) {
        auto parsed = *websocket::parse_upgrade(connection->early());
        if (const auto* rejection = std::get_if<websocket::Rejection>(&parsed)) {
            const auto& [status, reason] = *rejection;
            deny(*connection, {status == 431 ? Refusal::limit : Refusal::malformed, status, reason},
                 true);
            return;
        }
        upgrade = std::get<websocket::Upgrade>(std::move(parsed));
        connection->early().erase(0, upgrade->request_bytes);
    }
    const LocalUser user{uid, uid && may_connect(*uid, host_.state_dir.socket_path())};
    host_.control.post([this, connection, upgrade, user] { enter(*connection, upgrade, user); });
}

void Port::on_failure(const ConnectionRef& connection, const Denial& denial) {
    const bool can_be_told = !connection->ending() && connection->can_send();
    deny(*connection, denial, can_be_told && is_http(*connection));
    if (can_be_told && !is_http(*connection)) {
        host_.control.post([this, connection, reason = denial.reason] {
            start(*connection, nullptr, {.refusal = reason, .login_by = Clock::now()},
                  options_.without_http);
        });
    }
}

void Port::deny(ctrl::Connection& connection, const Denial& denial, bool in_http) const {
    host_.refusals.report(options_.name, denial.refusal,
                          "refused a client of " + std::string(options_.name) + "_port at " +
                              connection.address() + ": " + denial.reason);
    if (in_http) {
        connection.send(websocket::Rejection{denial.http_status, denial.reason}.response());
    }
}

// The service key stands for the gateway's own tenant, and a login comes too late to change
// tenants.
bool Port::admits(LocalUser user) const {
    return user.may_use_socket &&
           (host_.config.cresco_service_key.empty() ||
            std::ranges::count(host_.config.tenant_users, user.uid, &TenantUser::uid) == 0);
}

std::string Port::what_is_needed(LocalUser user) const {
    const std::string needs =
        "it needs a client certificate, or a cresco_service_key on the gateway";
    if (user.uid && !user.may_use_socket) {
        return "the user " + std::to_string(*user.uid) +
               " may not use the gateway's local socket, so " + needs;
    }
    return is_loopback_ && !user.uid && options_.websocket != WebSocket::always
               ? "the kernel cannot tell whose connection this is, so " + needs
               : needs;
}

std::optional<Port::Denial> Port::check(const ctrl::Connection& connection, const Upgrade& upgrade,
                                        bool needs_key, LocalUser user) const {
    const std::vector<std::string> keys = host_.clients.service_keys();
    if (!is_loopback_ && connection.session() == nullptr) {
        return Denial{Refusal::tls, 403, "this port needs TLS, since it listens beyond loopback"};
    }
    if (needs_key && keys.empty()) {
        return Denial{Refusal::wrong_secret, 401, what_is_needed(user)};
    }
    if (upgrade && !options_.by_path.contains("") && !options_.by_path.contains(upgrade->path)) {
        std::string paths;
        for (const auto& [path, protocol] : options_.by_path) {
            paths.append(paths.empty() ? "" : " and ").append(path);
        }
        return Denial{Refusal::malformed, 404, "the paths offered here are " + paths};
    }
    if (needs_key && options_.websocket == WebSocket::always &&
        std::ranges::none_of(
            keys, [&](const auto& key) { return tls::is_same_secret(upgrade->key, key); })) {
        return Denial{Refusal::wrong_secret, 401, "cresco_service_key is wrong or missing"};
    }
    return std::nullopt;
}

void Port::enter(ctrl::Connection& connection, const Upgrade& upgrade, LocalUser user) {
    // Any page that a user opens can reach loopback, and can borrow the browser's certificate.
    using Origin = websocket::Upgrade::Origin;
    const Origin origin = upgrade ? upgrade->origin : Origin::none_or_loopback;
    const bool has_login = options_.websocket != WebSocket::always;
    ClientIdentity client = ClientIdentity::at(connection.address(), connection.session());
    const bool is_local = admits(user) && origin == Origin::none_or_loopback;
    client.uid = is_local ? user.uid : std::nullopt;
    const bool is_trusted = is_local || (client.certificate && origin != Origin::elsewhere);
    std::optional<Denial> denial = check(connection, upgrade, !is_trusted, user);
    auto [principal, error, refusal] =
        denial ? Tenants::Admission() : host_.clients.admit(client, wire::ConnectionRole::data);
    if (!principal) {
        denial = denial.value_or(Denial{refusal, refusal == Refusal::limit ? 503U : 403U, error});
        deny(connection, *denial, upgrade.has_value());
        if (!upgrade) { // It gets a session too, for as long as it takes to be told in its own
                        // protocol.
            start(connection, nullptr, {.refusal = denial->reason}, options_.without_http);
        }
        return;
    }
    const Clients::Protocol* protocol = &options_.without_http;
    if (upgrade) {
        const auto chosen = std::ranges::find_first_of(options_.subprotocols, upgrade->protocols);
        connection.send(upgrade->accept(chosen != options_.subprotocols.end() ? *chosen : ""));
        protocol = &options_.by_path.at(options_.by_path.contains("") ? "" : upgrade->path);
    }
    Admission admission;
    if (!is_trusted) {
        admission = {.keys = has_login ? host_.clients.service_keys() : std::vector{upgrade->key},
                     .has_given_key = !has_login};
    }
    start(connection, std::move(principal), std::move(admission), *protocol);
}

void Port::start(ctrl::Connection& connection, std::shared_ptr<const Principal> principal,
                 Admission admission, const Clients::Protocol& protocol) {
    if (std::optional<tls::Handover> handover = connection.release()) {
        if (handover->session) {
            handover->session->rekey_every(host_.config.tls_rekey_records);
        }
        host_.clients.start(std::move(*handover), std::move(principal), std::move(admission),
                            protocol);
    }
}

} // namespace trunkline::gateway
