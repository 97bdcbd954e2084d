#include "ctrl/clients.hh"

#include "ctrl/log.hh"
#include "edge/native/client_connection.hh"

namespace trunkline::ctrl {
namespace {

using wire::ConnectionRole;
using wire::RecordKind;

} // namespace

Clients::Clients(const Host& host, const std::string& socket_path, ServeControl serve_control,
                 CountControls count_controls)
    : host_(host), serve_control_(std::move(serve_control)),
      count_controls_(std::move(count_controls)), lobby_(host.setup, host.config.handshake_timeout),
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

const std::string* Clients::name_of(dataplane::TaskId id) const {
    const auto found = names_.find(id);
    return found != names_.end() ? &found->second : nullptr;
}

void Clients::accept(Socket socket, const tls::Context* context) {
    const auto connection =
        std::make_shared<Connection>(std::move(socket), context, tls::Role::acceptor);
    const auto report = [this, address = connection->address()](Refusal refusal,
                                                                const std::string& reason) {
        lobby_.report(host_.refusals.client, refusal,
                      "refused a client at " + address + ": " + reason);
    };
    const auto on_hello = [this, connection, report](const wire::RecordHeader& header, Bytes body) {
        const ConnectionRole role{header.flags};
        if (header.kind == RecordKind::hello && text_of(body).starts_with(wire::client_magic) &&
            header.id >= 1 && role <= ConnectionRole::control) {
            host_.control.post([this, connection, role] { welcome(connection, role); });
            return;
        }
        const std::string reason =
            "this port is for Trunkline's clients, and that was not their hello";
        report(Refusal::malformed, reason);
        connection->send(RecordKind::error, 0, reason);
    };
    lobby_.admit({connection, nullptr, on_hello, report});
}

// The two roles are counted apart, so that `status` still answers when clients fill the gateway.
void Clients::welcome(const std::shared_ptr<Connection>& connection, ConnectionRole role) {
    if ((role == ConnectionRole::data ? names_.size() : count_controls_()) >=
        host_.config.clients_max) {
        const std::string reason = "the gateway has reached clients_max";
        connection->send(RecordKind::error, 0, reason);
        host_.setup.post(
            [this, text = "refused a client at " + connection->address() + ": " + reason] {
                lobby_.report(host_.refusals.client, Refusal::limit, text);
            });
        return;
    }
    const std::string node = host_.identity.node();
    const wire::Welcome welcome{host_.config.dataplane_shards,
                                static_cast<std::uint16_t>(node.size())};
    connection->send(RecordKind::welcome, wire::client_protocol_version,
                     std::string(text_of(object_bytes(welcome))) + node);

    std::string name = connection->address();
    if (tls::Session* session = connection->session()) {
        session->rekey_every(host_.config.tls_rekey_records);
        name = session->peer().node() + " at " + name;
    }
    if (role == ConnectionRole::data) {
        hand_to_worker(*connection, std::move(name));
    } else {
        serve_control_(connection);
    }
}

void Clients::hand_to_worker(Connection& connection, std::string name) {
    std::optional<Connection::Parts> parts = connection.release();
    if (!parts) {
        return;
    }
    dataplane::Dataplane& dataplane = host_.dataplane;
    const auto worker =
        static_cast<unsigned>(std::ranges::min_element(by_worker_) - by_worker_.begin());
    const auto client = std::make_shared<edge::native::ClientConnection>(
        dataplane.pipeline(worker), dataplane.new_task_id(), dataplane.ring(worker),
        std::move(parts->socket), std::move(parts->session));
    ++by_worker_[worker];
    names_.emplace(client->id(), std::move(name));
    dataplane.adopt(client, [this, worker](const dataplane::Task& task) {
        const bool was_evicted =
            static_cast<const edge::native::ClientConnection&>(task).was_evicted();
        (was_evicted ? log::warn : log::debug)("closed the client " +
                                               names_.extract(task.id()).mapped() + ": " +
                                               std::string(task.close_reason()));
        --by_worker_[worker];
    });
}

} // namespace trunkline::ctrl
