#include "base/event/sockets.hh"

#include "base/event/dial_any.hh"
#include "base/event/log.hh"
#include "base/event/resolver.hh"
#include "base/os/connect_race.hh"
#include "base/os/descriptor_limit.hh"
#include "base/os/tcp_state.hh"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>

#include <netinet/tcp.h>

#include <cstring>
#include <list>

namespace trunkline {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using namespace std::chrono_literals;

// Clients get a keep-alive of their own once they are in, and links have pings.
void tune_tcp(int fd) {
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_keepalive(fd, 60s);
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

/// Runs a ConnectRace on a loop. Its timer's callback keeps it alive until it has finished.
class Dial : public std::enable_shared_from_this<Dial> {
public:
    Dial(Loop& loop, Time deadline, std::function<void(Socket, std::string)> done)
        : loop_(loop), deadline_(deadline), done_(std::move(done)), timer_(std::in_place, loop) {}

    void resolve_and_race(const HostPort& target) {
        timer_->set(deadline_ - Clock::now(), [self = shared_from_this()] {
            self->finish({}, "the name was not resolved within handshake_timeout_ms");
        });
        look_up(loop_, target.host, NameSource::own,
                [weak = weak_from_this(), port = target.port](
                    const std::vector<asio::ip::address>& found, const std::string& error) {
                    if (const auto self = weak.lock(); self && self->done_) {
                        error.empty() ? self->race(found, port) : self->finish({}, error);
                    }
                });
    }

    void race(const std::vector<asio::ip::address>& addresses, std::uint16_t port) {
        std::vector<sockaddr_storage> peers;
        for (const asio::ip::address& address : addresses) {
            const tcp::endpoint peer(address, port);
            std::memcpy(&peers.emplace_back(), peer.data(), peer.size());
        }
        race_.emplace(peers, deadline_);
        advance_in({}); // Not at once, since `done` must not run inside the caller.
    }

private:
    void advance_in(Duration delay) {
        timer_->set(delay, [self = shared_from_this()] { self->advance(); });
    }

    void advance() {
        watches_.clear(); // Before the race closes any of their sockets.
        const Time now = Clock::now();
        std::optional<ConnectRace::Outcome> outcome = race_->advance(now);
        if (!outcome) {
            for (const int socket : race_->pending()) {
                watches_.emplace_back(loop_, socket).when_writable([this] {
                    shared_from_this()->advance();
                });
            }
            advance_in(race_->wake_at() - now);
        } else if (outcome->socket) {
            tcp::endpoint peer;
            std::memcpy(peer.data(), &outcome->peer, peer.capacity());
            tune_tcp(outcome->socket.get());
            finish({std::move(outcome->socket), text_of(peer)}, {});
        } else if (outcome->error == ETIMEDOUT && now >= deadline_) {
            finish({}, "no answer within handshake_timeout_ms");
        } else {
            finish({}, std::generic_category().message(outcome->error));
        }
    }

    void finish(Socket result, std::string error) {
        timer_.reset();
        race_.reset();
        std::exchange(done_, nullptr)(std::move(result), std::move(error));
    }

    Loop& loop_;
    Time deadline_;
    std::function<void(Socket, std::string)> done_;
    std::optional<Timer> timer_;
    std::optional<ConnectRace> race_;
    std::list<Watch> watches_;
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
    const int error = accepted ? 0 : errno;
    if ((error == EMFILE || error == ENFILE) && Clock::now() >= quiet_until_) {
        quiet_until_ = Clock::now() + 60s;
        log::warn("new connections must wait: " + std::generic_category().message(error));
    }
    // After a failure the listener stays readable, so waiting on it would spin. And when
    // descriptors are nearly out, a burst waits in the kernel, so that it cannot take the last
    // ones.
    if (accepted ? !has_room_beside(accepted.get()) : error != EAGAIN) {
        pause_.set(20ms, [this] { accept(); });
    } else {
        watch_.when_readable([this] { accept(); });
    }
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
    const auto state = std::make_shared<Dial>(loop, Clock::now() + timeout, std::move(done));
    boost::system::error_code is_name;
    const asio::ip::address literal = asio::ip::make_address(target.host, is_name);
    if (is_name) {
        state->resolve_and_race(target);
    } else {
        state->race({literal}, target.port);
    }
}

void dial_any(Loop& loop, std::span<const IpAddress> addresses, std::uint16_t port, Time deadline,
              std::function<void(Socket, std::string)> done) {
    std::vector<asio::ip::address> converted;
    for (const IpAddress& address : addresses) {
        converted.push_back(asio::ip::make_address(address.to_string()));
    }
    std::make_shared<Dial>(loop, deadline, std::move(done))->race(converted, port);
}

void resolve(Loop& loop, const std::string& host,
             std::function<void(std::vector<IpAddress>, std::string)> done) {
    if (const auto literal = IpAddress::parse(host)) {
        done({*literal}, {});
        return;
    }
    look_up(loop, host, NameSource::remote,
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
