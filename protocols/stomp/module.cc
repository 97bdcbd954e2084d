#include "protocols/messaging/port.hh"
#include "protocols/stomp/worker/client.hh"

namespace trunkline::gateway::stomp {
namespace {

struct Settings : PortSettings {};

std::vector<Key> keys() {
    return {key<Settings>("stomp_bind_address", &Settings::bind_address, "", syntax::ip_address()),
            key<Settings>("stomp_port", &Settings::port, "0", syntax::number(0, 65535))};
}

void resolve_port(Config& config, const GivenValues& given) {
    config.of<Settings>().resolve("stomp", false, config, given);
}

std::pair<std::string, HostPort> listener_of(const Config& config) {
    return config.of<Settings>().listener("stomp");
}

void load_context(const Config& config, const std::string& /*lasting_dir*/, Credentials& loaded) {
    config.of<Settings>().load_credentials("stomp", config, loaded);
}

std::unique_ptr<Module> open_port(const Host& host) {
    return std::make_unique<Port>(host, host.config.of<Settings>(),
                                  Port::Options{"stomp",
                                                Port::WebSocket::if_asked,
                                                {{"", {session_of<Client>(true)}}},
                                                {session_of<Client>(false)},
                                                {"v12.stomp", "v11.stomp", "v10.stomp", "stomp"}});
}

} // namespace

extern const ModuleType module_type{.keys = keys,
                                    .resolve = resolve_port,
                                    .load_credentials = load_context,
                                    .listener = listener_of,
                                    .create = open_port};

} // namespace trunkline::gateway::stomp
