#include "protocols/messaging/port.hh"
#include "protocols/wsapi/requests.hh"
#include "protocols/wsapi/worker/api_socket.hh"
#include "protocols/wsapi/worker/stream.hh"
#include "tls/self_signed.hh"

namespace trunkline::gateway::wsapi {
namespace {

struct Settings : PortSettings {
    std::string cert; ///< Both are set or both are empty.
    std::string key;

    bool operator==(const Settings&) const = default;
};

std::vector<Key> keys() {
    return {key<Settings>("wsapi_bind_address", &Settings::bind_address, "", syntax::ip_address()),
            key<Settings>("wsapi_port", &Settings::port, "0", syntax::number(0, 65535)),
            live("wsapi_cert", &Settings::cert, "", syntax::line("a path")),
            live("wsapi_key", &Settings::key, "", syntax::line("a path"))};
}

void resolve_port(Config& config, const GivenValues& given) {
    Settings& settings = config.of<Settings>();
    settings.resolve("wsapi", true, config, given);
    if (settings.port != 0 && config.cresco_service_key.empty() && config.tls_ca.empty()) {
        throw given.error("wsapi_port",
                          "needs cresco_service_key, or tls_ca for clients' certificates");
    }
    if (settings.cert.empty() != settings.key.empty()) {
        throw given.error(settings.cert.empty() ? "wsapi_key" : "wsapi_cert",
                          "is set alone; set wsapi_cert and wsapi_key, or neither");
    }
}

std::pair<std::string, HostPort> listener_of(const Config& config) {
    return config.of<Settings>().listener("wsapi");
}

void load_context(const Config& config, const std::string& lasting_dir, Credentials& loaded) {
    const Settings& settings = config.of<Settings>();
    const tls::Identity& identity = loaded.identity;
    tls::Files files{.cert = settings.cert, .key = settings.key};
    if (files.cert.empty() && settings.port != 0 && !lasting_dir.empty()) {
        files = tls::keep_self_signed(
            lasting_dir, "wsapi", {identity.region, identity.agent, plugin_id(identity.node())});
    }
    if (!files.cert.empty()) {
        files.ca = config.tls_ca;
        loaded.by_module.try_emplace("wsapi", files, tls::Peers::any_client, loaded.trust);
    }
    loaded.note_expiry("own", settings.cert);
}

class WsapiModule final : public Port {
public:
    explicit WsapiModule(const Host& host)
        : Port(host, host.config.of<Settings>(),
               {"wsapi",
                WebSocket::always,
                {{"/api/apisocket",
                  {session_of<ApiSocket>(), std::bind_front(&Requests::on_request, &requests_)}},
                 {"/api/dataplane",
                  {session_of<Stream>(), std::bind_front(&Requests::on_handshake, &requests_)}}}}),
          requests_(host) {}

private:
    Requests requests_;
};

} // namespace

extern const ModuleType module_type{.keys = keys,
                                    .resolve = resolve_port,
                                    .load_credentials = load_context,
                                    .listener = listener_of,
                                    .create = create<WsapiModule>};

} // namespace trunkline::gateway::wsapi
