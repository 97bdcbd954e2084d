#include "client/transport/dial.hh"

#include "base/os/connect_race.hh"
#include "base/text/decimal.hh"
#include "wire/local_socket.hh"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>

namespace trunkline::client {
namespace {

constexpr int socket_type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

HostPort split_address(const std::string& address) {
    const std::size_t colon = address.rfind(':');
    std::string host = address.substr(0, colon);
    const auto port =
        parse_decimal<std::uint16_t>(colon == std::string::npos ? "" : address.substr(colon + 1));
    const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
    if (is_bracketed) {
        host = host.substr(1, host.size() - 2);
    }
    if (port.value_or(0) == 0 || host.empty() || host.find(',') != std::string::npos ||
        (!is_bracketed && host.find(':') != std::string::npos)) {
        throw std::invalid_argument("a gateway's address is HOST:PORT or [IPv6]:PORT, not " +
                                    address);
    }
    return {host, *port};
}

void tune(int fd) {
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    // A subscriber sends nothing, so only keepalives tell it that the gateway's host is gone.
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 10);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 3);
}

ConnectRace::Outcome run_race(ConnectRace race, Waiter& waiter) {
    std::optional<ConnectRace::Outcome> outcome = race.advance(Clock::now());
    while (!outcome) {
        // The waiter watches one descriptor, so this one stands for all the attempts.
        const Descriptor any(::epoll_create1(EPOLL_CLOEXEC));
        for (const int socket : race.pending()) {
            epoll_event writable{.events = EPOLLOUT};
            if (!any || ::epoll_ctl(any.get(), EPOLL_CTL_ADD, socket, &writable) != 0) {
                return {.error = errno};
            }
        }
        waiter.wait(any.get(), POLLIN, race.wake_at());
        outcome = race.advance(Clock::now());
    }
    return std::move(*outcome);
}

} // namespace

std::vector<Dialler> Dialler::all_in(const Options& options) {
    const tls::Files files{options.tls_ca, options.tls_cert, options.tls_key};
    std::vector<Dialler> all;
    if (options.address.empty()) {
        all.push_back(Dialler(options.socket_path.empty() ? wire::default_socket_path()
                                                          : options.socket_path));
    } else if (options.socket_path.empty()) {
        all.push_back(Dialler(options.address, files, options.tls_crl));
    } else {
        throw std::invalid_argument("give a socket path or an address, not both");
    }
    const bool has_files =
        !files.ca.empty() || !files.cert.empty() || !files.key.empty() || !options.tls_crl.empty();
    for (const std::string& fallback : options.fallbacks) {
        if (fallback.find('/') != std::string::npos) {
            all.push_back(Dialler(fallback));
        } else if (has_files) {
            all.push_back(Dialler(fallback, files, options.tls_crl));
        } else {
            throw std::invalid_argument("the fallback " + fallback +
                                        " needs TLS files, or a slash if it is a socket's path");
        }
    }
    if (has_files && std::ranges::none_of(all, &Dialler::tls)) {
        throw std::invalid_argument("TLS files need an address to connect to");
    }
    return all;
}

Dialler::Dialler(const std::string& address, const tls::Files& files, std::string crl)
    : name_(address), address_(split_address(address)), files_(files), crl_(std::move(crl)) {
    load_credentials();
}

void Dialler::load_credentials() {
    try {
        tls_ = tls::Context(files_, tls::Peers::members,
                            crl_.empty() ? tls::Trust() : tls::Trust(files_, crl_));
    } catch (const std::runtime_error& error) {
        throw Error(ErrorCode::bad_credentials, error.what());
    }
}

void Dialler::reload_revocations() {
    if (!crl_.empty()) {
        load_credentials();
    }
}

Descriptor Dialler::dial(Waiter& waiter, Time deadline) const {
    return tls_ ? dial_tcp(waiter, deadline) : dial_local(waiter, deadline);
}

void Dialler::fail(ErrorCode code, std::string_view reason) const {
    throw Error(code, ("cannot connect to the gateway at " + name_).append(": ").append(reason));
}

Descriptor Dialler::dial_local(Waiter& waiter, Time deadline) const {
    sockaddr_un address{.sun_family = AF_UNIX};
    if (name_.size() >= sizeof address.sun_path) {
        fail(ErrorCode::unreachable, "a socket's path can have at most 107 bytes");
    }
    name_.copy(address.sun_path, name_.size());
    Descriptor socket(::socket(AF_UNIX, socket_type, 0));
    while (!socket ||
           ::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
        const int error = errno;
        if (error != EAGAIN || Clock::now() >= deadline) {
            const bool is_absent = error == ENOENT || error == ECONNREFUSED;
            fail(ErrorCode::unreachable, std::string(::strerrordesc_np(error)) +
                                             (is_absent ? " (is trunklined running?)" : ""));
        }
        // The listener's backlog is full, and poll cannot wait for room in it.
        waiter.sleep_until(deadline_in(Timeout(5)));
    }
    return socket;
}

Descriptor Dialler::dial_tcp(Waiter& waiter, Time deadline) const {
    const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const std::string port = std::to_string(address_.port);
    if (const int error = ::getaddrinfo(address_.host.c_str(), port.c_str(), &hints, &found)) {
        fail(ErrorCode::unreachable, ::gai_strerror(error));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
    std::vector<sockaddr_storage> addresses;
    for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
        std::memcpy(&addresses.emplace_back(), address->ai_addr, address->ai_addrlen);
    }
    ConnectRace::Outcome outcome = run_race(ConnectRace(addresses, deadline), waiter);
    if (!outcome.socket) {
        fail(ErrorCode::unreachable, ::strerrordesc_np(outcome.error));
    }
    tune(outcome.socket.get());
    return std::move(outcome.socket);
}

} // namespace trunkline::client
