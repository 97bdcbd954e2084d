#include "ctrl/link/link_opener.hh"

namespace trunkline::ctrl {

LinkOpener::LinkOpener(const Host& host, Done on_accepted)
    : host_(host), on_accepted_(std::move(on_accepted)),
      arrivals_(host.setup, host.config.handshake_timeout),
      dials_(host.setup, host.config.handshake_timeout) {
    const Config& config = host.config;
    host.refusals.of("broker");
    if (host.tls != nullptr && config.broker_port != 0) {
        arrivals_.listen(
            listen_tcp({config.broker_bind_address, config.broker_port}, "broker_port"),
            [this](Socket socket) { return accept(std::move(socket)); });
    }
}

void LinkOpener::say_hello(const Config& config, Connection& connection, proto::Hello hello,
                           tls::Role role) const {
    hello.set_newest_version(link_version_newest);
    hello.set_oldest_version(link_version_oldest);
    hello.set_run(host_.dataplane.settings().run);
    if (config.meters(connection.session()->peer().node())) {
        hello.set_is_metered(true);
        hello.clear_lanes_wanted();
        hello.clear_lanes_max();
        hello.clear_dpdk_ip();
    }
    hello.set_proof(connection.session()->prove(config.discovery_secret_global, role));
    connection.session()->rekey_every(config.tls_rekey_records);
    proto::LinkMessage message;
    *message.mutable_hello() = std::move(hello);
    send_message(connection, message);
}

void LinkOpener::answer(Connection& connection, proto::Hello hello) const {
    say_hello(host_.config, connection, std::move(hello), tls::Role::acceptor);
}

void LinkOpener::refuse(Connection& connection, const std::string& reason) {
    proto::LinkMessage message;
    message.mutable_hello()->set_refusal(reason);
    send_message(connection, message);
}

bool LinkOpener::knows_secret(const tls::Session& session, tls::Role peer_role,
                              std::string_view proof) const {
    const Config& config = host_.setup_config;
    return session.verify(config.discovery_secret_global, peer_role, proof) ||
           (!config.discovery_secret_accepted.empty() &&
            session.verify(config.discovery_secret_accepted, peer_role, proof));
}

// On the control core, which may have had a reload since the handshake began.
OpenedConnection LinkOpener::vetted(OpenedConnection opened) const {
    const std::string_view fault =
        opened.connection ? host_.trust.fault_in(opened.connection->session()->cert_chain()) : "";
    return fault.empty() ? std::move(opened) : OpenedConnection{.error = std::string(fault)};
}

std::optional<LinkOpener::Fault> LinkOpener::check(const Connection& connection,
                                                   const std::optional<proto::LinkMessage>& message,
                                                   tls::Role peer_role) const {
    const tls::Identity& peer = connection.session()->peer();
    if (!peer.is_gateway) {
        return Fault{Refusal::not_a_gateway,
                     peer.node() +
                         " has a client's certificate; a link needs one issued with --gateway"};
    }
    if (!message || !message->has_hello()) {
        return Fault{Refusal::malformed, "its first message is not a link's hello"};
    }
    const proto::Hello& hello = message->hello();
    if (!hello.refusal().empty()) {
        return Fault{Refusal::malformed, "refused by " + peer.node() + ": " + hello.refusal()};
    }
    if (hello.newest_version() < link_version_oldest ||
        hello.oldest_version() > link_version_newest) {
        return Fault{Refusal::version, "no protocol version in common: " + peer.node() +
                                           " speaks " + std::to_string(hello.oldest_version()) +
                                           " to " + std::to_string(hello.newest_version()) + ", " +
                                           host_.identity.node() + " speaks " +
                                           std::to_string(link_version_oldest) + " to " +
                                           std::to_string(link_version_newest)};
    }
    if (!knows_secret(*connection.session(), peer_role, hello.proof())) {
        return Fault{Refusal::wrong_secret, "discovery_secret_global differs between " +
                                                peer.node() + " and " + host_.identity.node()};
    }
    if (hello.run() == 0) {
        return Fault{Refusal::malformed, std::string(no_run_refusal)};
    }
    return std::nullopt;
}

Handshake LinkOpener::accept(Socket socket) {
    const auto connection =
        std::make_shared<Connection>(std::move(socket), host_.tls, tls::Role::acceptor);
    const auto report = [this, address = connection->address()](Refusal refusal,
                                                                const std::string& reason) {
        host_.refusals.report("broker", refusal, "refused a link from " + address + ": " + reason);
    };
    const auto on_hello = [this, connection, report](const wire::RecordHeader& header, Bytes body) {
        const auto message = parse_message(header, body);
        if (const auto fault = check(*connection, message, tls::Role::dialler)) {
            report(fault->refusal, fault->reason);
            refuse(*connection, fault->reason);
            return;
        }
        host_.control.post(
            [this, opened = OpenedConnection{connection, connection->session()->peer(),
                                             message->hello()}] {
                if (const std::string error = vetted(opened).error; error.empty()) {
                    on_accepted_(opened);
                } else {
                    refuse(*opened.connection, error);
                }
            });
    };
    const auto on_failure = [connection, report](Refusal refusal, const std::string& reason) {
        report(refusal, reason);
        if (connection->can_send()) {
            refuse(*connection, reason);
        }
    };
    return {.connection = connection, .on_first_record = on_hello, .on_failure = on_failure};
}

void LinkOpener::dial(const HostPort& target, proto::Hello hello, Done done) {
    const auto finish = [this, on_control = std::move(done)](OpenedConnection opened) {
        host_.control.post(
            [this, on_control, result = std::move(opened)] { on_control(vetted(result)); });
    };
    host_.setup.post([this, target, ours = std::move(hello), finish] {
        trunkline::dial(host_.setup, target, host_.config.handshake_timeout,
                        [this, ours, finish](Socket socket, std::string error) {
                            if (socket.descriptor) {
                                shake_hands(std::move(socket), ours, finish);
                            } else {
                                finish({.error = std::move(error)});
                            }
                        });
    });
}

void LinkOpener::shake_hands(Socket socket, const proto::Hello& hello,
                             const std::function<void(OpenedConnection)>& finish) {
    const auto connection =
        std::make_shared<Connection>(std::move(socket), host_.tls, tls::Role::dialler);
    const auto on_answer = [this, connection, finish](const wire::RecordHeader& header,
                                                      Bytes body) {
        const auto message = parse_message(header, body);
        if (auto fault = check(*connection, message, tls::Role::acceptor)) {
            finish({.error = std::move(fault->reason)});
        } else {
            finish({connection, connection->session()->peer(), message->hello()});
        }
    };
    dials_.add({.connection = connection,
                .on_secure =
                    [this, &secured = *connection, hello] {
                        say_hello(host_.setup_config, secured, hello, tls::Role::dialler);
                    },
                .on_first_record = on_answer,
                .on_failure = [finish](Refusal,
                                       const std::string& reason) { finish({.error = reason}); }});
}

} // namespace trunkline::ctrl
