#include "base/event/log.hh"
#include "base/os/descriptor_passing.hh"
#include "ctrl/net/handshake_queue.hh"
#include "gateway/clients/clients.hh"
#include "gateway/state/state_dir.hh"
#include "protocols/native/control_clients.hh"
#include "protocols/native/worker/session.hh"

namespace trunkline::gateway::native {
namespace {

using wire::ConnectionRole;
using wire::RecordKind;

/// Lets in the library's clients, on the local socket and over TLS. Their data connections go to
/// the workers, and their control connections stay on the control core.
class NativeModule final : public Module {
public:
    explicit NativeModule(const Host& host);

    void reload(const Config& /*before*/) override { controls_.close_distrusted(); }
    void drain(Drain::Stage stage) override;
    Drain::Connections undrained() const override {
        return {controls_.connections(), "control connections to finish their calls"};
    }

private:
    ctrl::Handshake accept(Socket socket, const tls::Context* context);
    void refuse(Connection& connection, Refusal refusal, const std::string& reason,
                wire::Fault fault);
    void welcome(const std::shared_ptr<Connection>& connection, ConnectionRole role,
                 bool wants_rings);
    std::size_t next_ring_bytes() const;
    std::optional<wire::RingFile> offer_rings(const Connection& connection) const;

    const Host& host_;
    ControlClients controls_{host_};
    ctrl::HandshakeQueue handshakes_{host_.setup, host_.config.handshake_timeout};
    Timer next_close_{host_.control};
    std::vector<std::size_t> ring_bytes_by_worker_ = std::vector<std::size_t>(host_.config.workers);
};

NativeModule::NativeModule(const Host& host) : host_(host) {
    host.refusals.of("client");
    handshakes_.listen(listen_local(host.state_dir.socket_path()),
                       [this](Socket socket) { return accept(std::move(socket), nullptr); });
    if (const Config& config = host.config; config.client_port != 0) {
        handshakes_.listen(
            listen_tcp({config.client_bind_address, config.client_port}, "client_port"),
            [this](Socket socket) {
                return accept(std::move(socket), host_.on_setup.credentials.own());
            });
    }
}

void NativeModule::drain(Drain::Stage stage) {
    if (stage == Drain::Stage::clients) {
        controls_.close_idle();
        next_close_.set(std::chrono::milliseconds(2), [this, stage] { drain(stage); });
    }
}

ctrl::Handshake NativeModule::accept(Socket socket, const tls::Context* context) {
    const auto connection =
        std::make_shared<Connection>(std::move(socket), context, tls::Role::acceptor);
    const auto on_hello = [this, connection](const wire::RecordHeader& header, Bytes body) {
        const ConnectionRole role{header.flags};
        if (header.kind != RecordKind::hello || !text_of(body).starts_with(wire::client_magic) ||
            header.id < 1 || role > ConnectionRole::control) {
            refuse(*connection, Refusal::malformed,
                   "this port is for Trunkline's clients, and that was not their hello",
                   wire::Fault::refused);
            return;
        }
        const auto wishes =
            ByteReader(body.subspan(wire::client_magic.size())).read<std::uint8_t>();
        host_.control.post(
            [=, this] { welcome(connection, role, (wishes & wire::wants_rings) != 0); });
    };
    const auto on_failure = [this, connection](Refusal refusal, const std::string& reason) {
        refuse(*connection, refusal, reason, wire::Fault::unreachable); // The library tries again.
    };
    return {.connection = connection, .on_first_record = on_hello, .on_failure = on_failure};
}

void NativeModule::refuse(Connection& connection, Refusal refusal, const std::string& reason,
                          wire::Fault fault) {
    host_.refusals.report("client", refusal,
                          "refused a client at " + connection.address() + ": " + reason);
    if (connection.can_send()) {
        connection.send(RecordKind::error, 0, reason, static_cast<std::uint8_t>(fault));
    }
}

void NativeModule::welcome(const std::shared_ptr<Connection>& connection, ConnectionRole role,
                           bool wants_rings) {
    const Config& config = host_.config;
    tls::Session* const session = connection->session();
    auto [principal, error, refusal] = host_.clients.admit(
        ClientIdentity::at(connection->address(), session, connection->uid()), role);
    if (!principal) {
        refuse(*connection, refusal, error,
               host_.clients.is_draining() ? wire::Fault::unreachable : wire::Fault::refused);
        return;
    }
    std::optional<wire::RingFile> rings =
        wants_rings && role == ConnectionRole::data && session == nullptr ? offer_rings(*connection)
                                                                          : std::nullopt;
    const std::string node = host_.identity.node();
    const wire::Welcome welcome{config.dataplane_shards, static_cast<std::uint16_t>(node.size())};
    const auto stall_ms = static_cast<std::uint32_t>(
        std::min<std::int64_t>(config.subscriber_stall.count(), UINT32_MAX));
    const auto flags = static_cast<std::uint8_t>(
        (config.controlplane_dedicated_connection ? 0U : wire::Welcome::shares_calls) |
        (config.agentconsumer_dedicated_connection ? 0U : wire::Welcome::shares_serving) |
        config.controlplane_dscp << wire::Welcome::dscp_shift);
    connection->send(RecordKind::welcome, wire::client_protocol_version,
                     std::string(text_of(object_bytes(welcome)))
                         .append(node)
                         .append(text_of(object_bytes(stall_ms))),
                     flags);
    if (session != nullptr) {
        session->rekey_every(config.tls_rekey_records);
    }
    if (role == ConnectionRole::control) {
        connection->set_dscp(config.controlplane_dscp);
        controls_.serve(connection, std::move(principal));
    } else if (std::optional<tls::Handover> handover = connection->release()) {
        const std::size_t ring_bytes = rings ? rings->ring_bytes() : 0;
        ring_bytes_by_worker_[host_.clients.next_worker()] += ring_bytes;
        host_.clients.start(std::move(*handover), std::move(principal), {},
                            {[&rings](ClientSession::Setup setup) {
                                 return std::make_shared<Session>(std::move(setup),
                                                                  std::move(rings));
                             },
                             std::bind_front(&ControlClients::on_control_record, &controls_),
                             [this, ring_bytes](const dataplane::Task& task) {
                                 ring_bytes_by_worker_[task.worker()] -= ring_bytes;
                                 controls_.on_closed(task.id());
                             },
                             std::bind_front(&ControlClients::release_if_idle, &controls_)});
    }
}

// Each client has two, and all rings together may take a sixth of a worker's memory. The last
// quarter of that is for small ones.
std::size_t NativeModule::next_ring_bytes() const {
    const std::size_t wanted = host_.config.client_ring_bytes;
    const std::size_t taken = ring_bytes_by_worker_[host_.clients.next_worker()];
    const std::size_t taken_max = host_.config.worker_memory_bytes / 6 / 2;
    if (taken == 0 || taken + std::bit_ceil(wanted) <= taken_max / 4 * 3) {
        return wanted;
    }
    const std::size_t small = std::min(wanted, 128 * kib);
    return taken + small <= taken_max ? small : 0;
}

// Without rings a client is slower, and still served.
std::optional<wire::RingFile> NativeModule::offer_rings(const Connection& connection) const try {
    const std::size_t ring_bytes = next_ring_bytes();
    if (ring_bytes == 0) {
        return std::nullopt;
    }
    wire::RingFile rings = wire::RingFile::create(ring_bytes);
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

} // namespace

extern const ModuleType module_type{.create = create<NativeModule>};

} // namespace trunkline::gateway::native
