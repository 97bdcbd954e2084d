#include "base/event/sockets.hh"

#include "base/event/resolver.hh"

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>

#include <netinet/tcp.h>

namespace trunkline {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using namespace std::chrono_literals;

// Keep-alive finds remote clients that have vanished. Links have pings of their own.
void tune_tcp(int fd) {
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 10);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 3);
}

std::string text_of(const tcp::endpoint& endpoint) {
    return HostPort{endpoint.address().to_string(), endpoint.port()}.to_string();
}

Socket with_credentials(Descriptor local) {
    ucred peer{};
    socklen_t size = sizeof peer;
    ::getsockopt(local.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return {std::move(local), "pid " + std::to_string(peer.pid), peer.uid};
}

template <typename Protocol>
Descriptor listen_on(const typename Protocol::endpoint& endpoint) {
    asio::io_context unused;
    typename Protocol::acceptor acceptor(unused, endpoint);
    acceptor.non_blocking(true);
    return Descriptor(acceptor.release());
}

struct Dial {
    explicit Dial(Loop& loop) : socket(loop.asio()), deadline(loop) {}

    void finish(Socket result, std::string error) {
        if (done) {
            std::exchange(done, nullptr)(std::move(result), std::move(error));
        }
    }

    tcp::socket socket;
    Timer deadline;
    std::function<void(Socket, std::string)> done;
};

} // namespace

Descriptor listen_tcp(const HostPort& address, std::string_view key) {
    try {
        return listen_on<tcp>({asio::ip::make_address(address.host), address.port});
    } catch (const boost::system::system_error& error) {
        throw std::runtime_error("cannot listen on " + address.to_string() + ": " +
                                 error.code().message() + "; check " + std::string(key) +
                                 " and bind_address");
    }
}

Descriptor listen_local(const std::string& path) {
    try {
        return listen_on<asio::local::stream_protocol>(path);
    } catch (const boost::system::system_error& error) {
        throw std::runtime_error("cannot listen on " + path + ": " + error.code().message() +
                                 "; check state_dir");
    }
}

Acceptor::Acceptor(Loop& loop, Descriptor listener, std::function<void(Socket)> on_accept)
    : listener_(std::move(listener)), on_accept_(std::move(on_accept)),
      watch_(loop, listener_.get()), pause_(loop) {
    watch_.when_readable([this] { accept(); });
}

void Acceptor::accept() {
    tcp::endpoint peer;
    auto size = static_cast<socklen_t>(peer.capacity());
    Descriptor accepted(
        ::accept4(listener_.get(), peer.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!accepted && errno != EAGAIN) {
        // Out of descriptors, most likely. The listener stays readable, so waiting on it would
        // spin.
        pause_.set(50ms, [this] { accept(); });
        return;
    }
    watch_.when_readable([this] { accept(); });
    if (!accepted) {
        return;
    }
    if (peer.data()->sa_family == AF_UNIX) {
        on_accept_(with_credentials(std::move(accepted)));
    } else {
        tune_tcp(accepted.get());
        on_accept_({std::move(accepted), text_of(peer)});
    }
}

void dial(Loop& loop, const HostPort& target, Duration timeout,
          std::function<void(Socket, std::string)> done) {
    const auto state = std::make_shared<Dial>(loop);
    state->done = std::move(done);
    state->deadline.set(timeout, [weak = std::weak_ptr(state)] {
        if (const auto late = weak.lock()) {
            late->socket.close();
            late->finish({}, "no answer within handshake_timeout_ms");
        }
    });
    const auto on_connect = [state](boost::system::error_code error, const tcp::endpoint& peer) {
        if (error || !state->done) {
            state->finish({}, error.message());
            return;
        }
        tune_tcp(state->socket.native_handle());
        state->finish({Descriptor(state->socket.release()), text_of(peer)}, {});
    };
    // Look-ups take turns, so an address must not queue behind a slow name.
    boost::system::error_code is_name;
    if (const tcp::endpoint peer(asio::ip::make_address(target.host, is_name), target.port);
        !is_name) {
        state->socket.async_connect(
            peer, [on_connect, peer](boost::system::error_code error) { on_connect(error, peer); });
        return;
    }
    look_up(loop, target.host,
            [state, on_connect, port = target.port](const std::vector<asio::ip::address>& found,
                                                    const std::string& error) {
                if (!error.empty() || !state->done) {
                    state->finish({}, error);
                    return;
                }
                std::vector<tcp::endpoint> peers;
                peers.reserve(found.size());
                for (const asio::ip::address& address : found) {
                    peers.emplace_back(address, port);
                }
                asio::async_connect(state->socket, peers, on_connect);
            });
}

void resolve(Loop& loop, const std::string& host,
             std::function<void(std::vector<IpAddress>, std::string)> done) {
    if (const auto literal = IpAddress::parse(host)) {
        done({*literal}, {});
        return;
    }
    look_up(loop, host,
            [reply = std::move(done)](const std::vector<asio::ip::address>& found,
                                      const std::string& error) {
                std::vector<IpAddress> addresses;
                for (const asio::ip::address& entry : found) {
                    if (const auto address = IpAddress::parse(entry.to_string())) {
                        addresses.push_back(*address);
                    }
                }
                reply(std::move(addresses), error);
            });
}

void limit_unsent_bytes(int fd, int bytes) {
    set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, bytes);
}

} // namespace trunkline
