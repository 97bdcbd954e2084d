#include "protocols/messaging/port.hh"

#include "protocols/openwire/worker/client.hh"
#include "protocols/stomp/worker/client.hh"
#include "protocols/wsapi/worker/api_socket.hh"
#include "protocols/wsapi/worker/stream.hh"
#include "tls/secret.hh"

namespace trunkline::ctrl {
namespace {

using Origin = edge::websocket::Upgrade::Origin;
using Protocol = Guests::Protocol;

constexpr unsigned strangers_min = 16;
constexpr std::string_view stream_path = "/api/dataplane";
constexpr std::string_view api_path = "/api/apisocket";

std::string_view stomp_protocol_in(const std::vector<std::string>& offered) {
    for (const std::string_view name : {"v12.stomp", "v11.stomp", "v10.stomp", "stomp"}) {
        if (std::ranges::count(offered, name) > 0) {
            return name;
        }
    }
    return {};
}

std::shared_ptr<edge::ClientSession> make_guest(Protocol protocol, edge::ClientSession::Seat seat,
                                                const std::string& node) {
    switch (protocol) {
    case Protocol::stomp:
        return std::make_shared<edge::stomp::Client>(std::move(seat));
    case Protocol::openwire:
        return std::make_shared<edge::openwire::Client>(std::move(seat), node);
    case Protocol::wsapi_stream:
        return std::make_shared<edge::wsapi::Stream>(std::move(seat));
    default:
        return std::make_shared<edge::wsapi::ApiSocket>(std::move(seat));
    }
}

} // namespace

Guests::Guests(const Host& host, Clients& clients) : host_(host), clients_(clients) {
    const Config& config = host.config;
    const Credentials& credentials = host.on_setup.credentials;
    const tls::Context* own = if_any(credentials.guests);
    if (config.stomp_port != 0) {
        open(Protocol::stomp, {"stomp_port",
                               {config.stomp_bind_address, config.stomp_port},
                               own,
                               ProtocolSniffer::Http::if_asked,
                               host.refusals.stomp});
    }
    if (config.openwire_port != 0) {
        open(Protocol::openwire, {"openwire_port",
                                  {config.openwire_bind_address, config.openwire_port},
                                  own,
                                  ProtocolSniffer::Http::never,
                                  host.refusals.openwire});
    }
    if (config.wsapi_port != 0) {
        open(Protocol::wsapi_stream, {"wsapi_port",
                                      {config.wsapi_bind_address, config.wsapi_port},
                                      if_any(credentials.wsapi),
                                      ProtocolSniffer::Http::always,
                                      host.refusals.wsapi});
    }
}

void Guests::open(Protocol protocol, Listener::Settings settings) {
    Port& port =
        ports_.emplace_back(protocol, IpAddress::parse(settings.address.host)->is_loopback());
    port.listener.emplace(host_, std::move(settings),
                          [this, &port](ProtocolSniffer& doorway, const std::string& overdue) {
                              enter(port, doorway, overdue);
                          });
}

std::optional<Protocol> Guests::protocol_of(dataplane::TaskId id) const {
    const auto found = protocols_.find(id);
    return found != protocols_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<Guests::Denial> Guests::check(const Port& port, const ProtocolSniffer& doorway,
                                            bool needs_key) const {
    const std::string& key = host_.config.cresco_service_key;
    if (!port.is_loopback && doorway.session() == nullptr) {
        return Denial{Refusal::tls, 403, "this port needs TLS, since it listens beyond loopback"};
    }
    if (needs_key && key.empty()) {
        return Denial{Refusal::wrong_secret, 401,
                      "it needs a client certificate, or a cresco_service_key on the gateway"};
    }
    if (port.protocol == Protocol::wsapi_stream) {
        const edge::websocket::Upgrade& upgrade = *doorway.upgrade();
        if (upgrade.path != stream_path && upgrade.path != api_path) {
            return Denial{Refusal::malformed, 404,
                          "the paths offered here are /api/apisocket and /api/dataplane"};
        }
        if (needs_key && !tls::is_same_secret(upgrade.key, key)) {
            return Denial{Refusal::wrong_secret, 401, "cresco_service_key is wrong or missing"};
        }
    }
    return std::nullopt;
}

void Guests::enter(const Port& port, ProtocolSniffer& doorway, const std::string& overdue) {
    // Any page that a user opens can reach loopback, and can borrow the browser's certificate.
    const auto& upgrade = doorway.upgrade();
    const Origin origin = upgrade ? upgrade->origin : Origin::none_or_loopback;
    const bool is_wsapi = port.protocol == Protocol::wsapi_stream;
    const ClientIdentity client = ClientIdentity::at(doorway.address(), doorway.session());
    const bool is_trusted = (client.certificate && origin != Origin::elsewhere) ||
                            (port.is_loopback && !is_wsapi && host_.config.tenant_users.empty() &&
                             origin == Origin::none_or_loopback);

    std::optional<Denial> denial = overdue.empty() ? check(port, doorway, !is_trusted)
                                                   : Denial{Refusal::incomplete, 408, overdue};
    Tenants::Admission admission;
    if (!denial) {
        admission = clients_.admit(client, wire::ConnectionRole::data);
        denial = admission.principal
                     ? denial
                     : Denial{admission.refusal, admission.refusal == Refusal::limit ? 503U : 403U,
                              admission.error};
    }
    if (denial) {
        if (overdue.empty()) { // Otherwise the listener has counted it.
            port.listener->report(denial->refusal, doorway.address(), denial->reason);
        }
        if (upgrade) {
            doorway.give_up(denial->refusal, denial->http_status, denial->reason);
        } else {
            seat(port.protocol, doorway, nullptr,
                 {.refusal = denial->reason, .login_by = overdue.empty() ? never : Clock::now()});
        }
        return;
    }
    if (upgrade) {
        doorway.send(upgrade->accept(is_wsapi ? "" : stomp_protocol_in(upgrade->protocols)));
    }
    seat(is_wsapi && upgrade->path == api_path ? Protocol::wsapi_api : port.protocol, doorway,
         admission.principal,
         {.access = admission.principal->access,
          .is_websocket = upgrade.has_value(),
          .key = is_trusted || is_wsapi ? std::nullopt
                                        : std::optional(host_.config.cresco_service_key)});
}

// One that is refused has a seat too, for as long as it takes to be told in its own protocol.
void Guests::seat(Protocol protocol, ProtocolSniffer& doorway,
                  std::shared_ptr<const Principal> principal, edge::Admission admission) {
    admission.login_by =
        std::min(admission.login_by, Clock::now() + host_.config.handshake_timeout);
    const bool is_stranger = admission.key || !principal;
    Clients::Place place = clients_.find_place();
    edge::Handover handover = doorway.release();
    if (handover.session) {
        handover.session->rekey_every(host_.config.tls_rekey_records);
    }
    const int socket = handover.socket.get();
    const std::shared_ptr<edge::ClientSession> guest = make_guest(
        protocol, {place.pipeline, place.id, place.ring, std::move(handover), std::move(admission)},
        host_.identity.node());
    protocols_.emplace(place.id, protocol);
    clients_.seat(guest, socket, std::move(principal), [this](const dataplane::Task& task) {
        protocols_.erase(task.id());
        strangers_.erase(task.id());
    });
    if (is_stranger) {
        bound_strangers();
        strangers_.emplace(place.id, guest.get());
    }
}

// So that those who know no key cannot take the seats of those who do.
void Guests::bound_strangers() {
    std::erase_if(strangers_, [](const auto& entry) { return entry.second->has_logged_in(); });
    if (strangers_.size() > std::max(host_.config.clients_max / 4, strangers_min)) {
        host_.dataplane.submit_to(strangers_.begin()->first, [](dataplane::Task& task) {
            static_cast<edge::ClientSession&>(task).crowd_out();
        });
        strangers_.erase(strangers_.begin());
    }
}

} // namespace trunkline::ctrl
