#include "base/event/log.hh"
#include "base/text/printable.hh"
#include "protocols/messaging/port.hh"
#include "protocols/openwire/worker/client.hh"

namespace trunkline::gateway::openwire {
namespace {

struct Settings : PortSettings {};

std::vector<Key> keys() {
    return {
        key<Settings>("openwire_bind_address", &Settings::bind_address, "", syntax::ip_address()),
        key<Settings>("openwire_port", &Settings::port, "0", syntax::number(0, 65535))};
}

void resolve_port(Config& config, const GivenValues& given) {
    config.of<Settings>().resolve("openwire", false, config, given);
}

std::pair<std::string, HostPort> listener_of(const Config& config) {
    return config.of<Settings>().listener("openwire");
}

void load_context(const Config& config, const std::string& /*lasting_dir*/, Credentials& loaded) {
    config.of<Settings>().load_credentials("openwire", config, loaded);
}

void warn_of_refusal(dataplane::TaskId /*id*/, const std::shared_ptr<const Principal>& client,
                     Bytes reason) {
    log::warn("refused a message that " + client->name +
              " sent without waiting for an answer: " + printable(text_of(reason)));
}

std::unique_ptr<Module> open_port(const Host& host) {
    return std::make_unique<Port>(
        host, host.config.of<Settings>(),
        Port::Options{"openwire",
                      Port::WebSocket::never,
                      {},
                      {session_of<Client>(host.identity.node()), warn_of_refusal}});
}

} // namespace

extern const ModuleType module_type{.keys = keys,
                                    .resolve = resolve_port,
                                    .load_credentials = load_context,
                                    .listener = listener_of,
                                    .create = open_port};

} // namespace trunkline::gateway::openwire
