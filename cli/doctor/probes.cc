#include "cli/doctor/survey.hh"

#include "ctrl/link/addresses.hh"
#include "ctrl/link/messages.hh"
#include "ctrl/net/handshake_queue.hh"
#include "nic/dpdk/kernel_interface.hh"
#include "nic/uring/io_uring.hh"

#include <netdb.h>

namespace trunkline::checkup {
namespace {

using Ended = std::function<void(Peer::Stage, std::string error)>;

/// Sends a hello without a run id. A peer checks that last, so a refusal for that reason alone
/// means that a real gateway would be accepted.
ctrl::Handshake trial_visit(const std::shared_ptr<ctrl::Connection>& connection,
                            const std::string& secret, Peer& peer, const Ended& ended) {
    const auto say_hello = [&secured = *connection, &secret, &peer] {
        peer.node = secured.session()->peer().node();
        proto::LinkMessage message;
        proto::Hello& hello = *message.mutable_hello();
        hello.set_newest_version(ctrl::link_version_newest);
        hello.set_oldest_version(ctrl::link_version_oldest);
        hello.set_proof(secured.session()->prove(secret, tls::Role::dialler));
        ctrl::send_message(secured, message);
    };
    const auto on_answer = [ended](const wire::RecordHeader& header, Bytes body) {
        const auto message = ctrl::parse_message(header, body);
        if (!message || message->hello().refusal().empty()) {
            ended(Peer::Stage::no_handshake, "it does not answer as a link's port does");
        } else if (message->hello().refusal() == ctrl::no_run_refusal) {
            ended(Peer::Stage::accepted, {});
        } else {
            ended(Peer::Stage::refused, message->hello().refusal());
        }
    };
    return {.connection = connection,
            .on_secure = say_hello,
            .on_first_record = on_answer,
            .on_failure = [ended](ctrl::Refusal, const std::string& reason) {
                ended(Peer::Stage::no_handshake, reason);
            }};
}

} // namespace

std::string probe_io_uring() {
    try {
        const nic::uring::IoUring ring;
    } catch (const std::runtime_error& error) {
        return error.what();
    }
    return {};
}

int probe_listener(const HostPort& address) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    if (::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &first) !=
        0) {
        return EADDRNOTAVAIL;
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> found(first, ::freeaddrinfo);
    const Descriptor socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const bool is_bound = socket && set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1) &&
                          ::bind(socket.get(), found->ai_addr, found->ai_addrlen) == 0;
    return is_bound ? 0 : errno;
}

void probe_sockets(Port& port) {
    const bool is_xdp = port.device.kind() == nic::dpdk::DeviceKind::af_xdp;
    const bool is_shared = port.nic && port.nic->driver.starts_with("mlx");
    if (port.interface || is_shared) {
        const Descriptor socket(::socket(is_xdp ? AF_XDP : AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));
        port.socket_error = socket ? 0 : errno;
    }
    if (is_xdp && port.interface) {
        const auto interface = nic::dpdk::KernelInterface::named(*port.device.option("iface"));
        port.xdp_error = interface ? interface->native_xdp_error() : ENODEV;
    }
}

std::vector<Peer> probe_peers(const gateway::Config& config, const tls::Context& context) {
    std::vector<Peer> peers;
    for (const HostPort& address : ctrl::configured_peers(config)) {
        peers.push_back({address});
    }

    Loop loop;
    ctrl::HandshakeQueue handshakes(loop, config.handshake_timeout);
    std::size_t pending = peers.size();
    for (Peer& peer : peers) {
        const Ended ended = [&](Peer::Stage stage, std::string error) {
            peer.stage = stage;
            peer.error = std::move(error);
            if (--pending == 0) {
                loop.stop();
            }
        };
        trunkline::dial(loop, peer.address, config.handshake_timeout,
                        [&, ended](Socket socket, std::string error) {
                            if (!socket.descriptor) {
                                ended(Peer::Stage::unreached, std::move(error));
                                return;
                            }
                            handshakes.add(
                                trial_visit(std::make_shared<ctrl::Connection>(
                                                std::move(socket), &context, tls::Role::dialler),
                                            config.discovery_secret_global, peer, ended));
                        });
    }
    if (pending > 0) {
        loop.run();
    }
    return peers;
}

} // namespace trunkline::checkup
