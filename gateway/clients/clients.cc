#include "gateway/clients/clients.hh"

#include "base/event/log.hh"
#include "base/os/descriptor_passing.hh"
#include "gateway/session/reasons.hh"
#include "protocols/native/worker/session.hh"

#include <fcntl.h>
#include <sys/socket.h>

namespace trunkline::ctrl {
namespace {

using wire::ConnectionRole;
using wire::RecordKind;

} // namespace

Clients::Clients(const Host& host, const std::string& socket_path, Tenants& tenants,
                 Handlers handlers)
    : host_(host), tenants_(tenants), handlers_(std::move(handlers)),
      handshakes_(host.setup, host.config.handshake_timeout),
      local_(host.setup, listen_local(socket_path),
             [this](Socket socket) { accept(std::move(socket), nullptr); }),
      by_worker_(host.config.workers) {
    const Config& config = host.config;
    if (config.client_port != 0) {
        remote_.emplace(host.setup,
                        listen_tcp({config.client_bind_address, config.client_port}, "client_port"),
                        [this](Socket socket) { accept(std::move(socket), host_.tls); });
    }
}

std::shared_ptr<const Principal> Clients::principal_of(dataplane::TaskId id) const {
    const auto found = seated_.find(id);
    return found != seated_.end() ? found->second.principal : nullptr;
}

std::vector<dataplane::TaskId> Clients::admitted() const {
    std::vector<dataplane::TaskId> ids;
    for (const auto& [id, seated] : seated_) {
        if (seated.principal) {
            ids.push_back(id);
        }
    }
    return ids;
}

void Clients::turn_away(const std::string& reason) {
    if (std::exchange(refusal_, reason).empty() && !reason.empty()) {
        log::error(reason + "; closing the clients' data connections");
        for (const auto& [id, seated] : seated_) {
            ::shutdown(seated.socket.get(), SHUT_RDWR);
        }
    }
}

void Clients::close_distrusted() {
    for (const auto& [id, seated] : seated_) {
        const std::string fault(
            seated.principal ? host_.trust.fault_in(seated.principal->cert_chain) : "");
        if (!fault.empty()) {
            log::warn("closing the client " + seated.principal->name + ": " + fault);
            host_.dataplane.close(id, fault);
        }
    }
}

void Clients::accept(Socket socket, const tls::Context* context) {
    const auto connection =
        std::make_shared<Connection>(std::move(socket), context, tls::Role::acceptor);
    const auto report = [this, address = connection->address()](Refusal refusal,
                                                                const std::string& reason) {
        host_.refusals.report(host_.refusals.client, refusal,
                              "refused a client at " + address + ": " + reason);
    };
    const auto on_hello = [this, connection, report](const wire::RecordHeader& header, Bytes body) {
        const ConnectionRole role{header.flags};
        if (header.kind == RecordKind::hello && text_of(body).starts_with(wire::client_magic) &&
            header.id >= 1 && role <= ConnectionRole::control) {
            const auto wishes =
                ByteReader(body.subspan(wire::client_magic.size())).read<std::uint8_t>();
            const bool wants_rings = (wishes & wire::wants_rings) != 0;
            host_.control.post([=, this] { welcome(connection, role, wants_rings); });
            return;
        }
        const std::string reason =
            "this port is for Trunkline's clients, and that was not their hello";
        report(Refusal::malformed, reason);
        connection->send(RecordKind::error, 0, reason);
    };
    const auto on_failure = [connection, report](Refusal refusal, const std::string& reason) {
        report(refusal, reason);
        if (connection->can_send()) { // The library tries again after this fault.
            connection->send(RecordKind::error, 0, reason,
                             static_cast<std::uint8_t>(wire::Fault::unreachable));
        }
    };
    handshakes_.admit({connection, nullptr, on_hello, on_failure});
}

Tenants::Admission Clients::admit(const ClientIdentity& client, ConnectionRole role) {
    if (is_draining_) {
        return {.error = std::string(edge::stopping_reason)};
    }
    return role == ConnectionRole::data && !refusal_.empty() ? Tenants::Admission{.error = refusal_}
                                                             : tenants_.admit(client, role);
}

void Clients::welcome(const std::shared_ptr<Connection>& connection, ConnectionRole role,
                      bool wants_rings) {
    tls::Session* const session = connection->session();
    Tenants::Admission admission =
        admit(ClientIdentity::at(connection->address(), session, connection->uid()), role);
    if (const std::string& reason = admission.error; !reason.empty()) {
        const wire::Fault fault = is_draining_ ? wire::Fault::unreachable : wire::Fault::refused;
        connection->send(RecordKind::error, 0, reason, static_cast<std::uint8_t>(fault));
        host_.setup.post([this, refusal = admission.refusal,
                          text = "refused a client at " + connection->address() + ": " + reason] {
            host_.refusals.report(host_.refusals.client, refusal, text);
        });
        return;
    }
    std::optional<wire::RingFile> rings =
        wants_rings && role == ConnectionRole::data && session == nullptr ? offer_rings(*connection)
                                                                          : std::nullopt;
    const std::string node = host_.identity.node();
    const wire::Welcome welcome{host_.config.dataplane_shards,
                                static_cast<std::uint16_t>(node.size())};
    const Config& config = host_.config;
    const auto flags = static_cast<std::uint8_t>(
        (config.controlplane_dedicated_connection ? 0U : wire::Welcome::shares_calls) |
        (config.agentconsumer_dedicated_connection ? 0U : wire::Welcome::shares_serving) |
        config.controlplane_dscp << wire::Welcome::dscp_shift);
    connection->send(RecordKind::welcome, wire::client_protocol_version,
                     std::string(text_of(object_bytes(welcome))) + node, flags);

    if (session != nullptr) {
        session->rekey_every(host_.config.tls_rekey_records);
    }
    if (role == ConnectionRole::control) {
        connection->set_dscp(config.controlplane_dscp);
        handlers_.on_control(connection, std::move(admission.principal));
    } else if (std::optional<Connection::Parts> parts = connection->release()) {
        seat_native({std::move(parts->socket), std::move(parts->session)}, std::move(rings),
                    admission.principal->access, admission.principal);
    }
}

// Without rings a client is slower, and still served.
std::optional<wire::RingFile> Clients::offer_rings(const Connection& connection) const try {
    if (host_.config.client_ring_bytes == 0) {
        return std::nullopt;
    }
    wire::RingFile rings = wire::RingFile::create(host_.config.client_ring_bytes);
    const wire::RecordHeader offer{0, static_cast<std::uint32_t>(rings.ring_bytes()),
                                   RecordKind::rings};
    if (!send_with_descriptor(connection.fd(), object_bytes(offer), rings.fd())) {
        return std::nullopt;
    }
    return rings;
} catch (const std::system_error& error) {
    log::warn("the client at " + connection.address() + " must use its socket: " + error.what());
    return std::nullopt;
}

void Clients::seat_native(edge::Handover handover, std::optional<wire::RingFile> rings,
                          const dataplane::Access& access,
                          std::shared_ptr<const Principal> principal) {
    const Place place = find_place();
    const int socket = handover.socket.get();
    seat(std::make_shared<edge::native::ClientConnection>(
             place.pipeline, place.id, place.ring, std::move(handover), std::move(rings), access),
         socket, std::move(principal));
}

Clients::Place Clients::find_place() const {
    dataplane::Dataplane& dataplane = host_.dataplane;
    const auto worker =
        static_cast<unsigned>(std::ranges::min_element(by_worker_) - by_worker_.begin());
    return {dataplane.pipeline(worker), dataplane.new_task_id(), dataplane.ring(worker)};
}

void Clients::seat(std::shared_ptr<dataplane::Task> task, int socket,
                   std::shared_ptr<const Principal> principal,
                   std::function<void(const dataplane::Task&)> on_retired) {
    ++by_worker_[task->worker()];
    seated_.emplace(task->id(),
                    Seated{std::move(principal), Descriptor(::fcntl(socket, F_DUPFD_CLOEXEC, 0))});
    host_.dataplane.adopt(
        std::move(task), [this, retired = std::move(on_retired)](const dataplane::Task& ended) {
            if (const auto who = seated_.extract(ended.id()).mapped().principal) {
                (ended.eviction() ? log::warn : log::debug)(
                    "closed the client " + who->name + ": " + std::string(ended.close_reason()));
            }
            --by_worker_[ended.worker()];
            handlers_.on_data_closed(ended.id());
            if (retired) {
                retired(ended);
            }
        });
}

} // namespace trunkline::ctrl
