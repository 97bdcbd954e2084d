#include "base/os/connect_race.hh"

#include <netinet/in.h>
#include <poll.h>

#include <algorithm>

namespace trunkline {
namespace {

constexpr Duration attempt_delay_min = std::chrono::milliseconds(10); // RFC 8305, section 5.

std::vector<sockaddr_storage> interleave_families(const std::vector<sockaddr_storage>& addresses) {
    std::vector<sockaddr_storage> preferred;
    std::vector<sockaddr_storage> other;
    for (const sockaddr_storage& address : addresses) {
        (address.ss_family == addresses.front().ss_family ? preferred : other).push_back(address);
    }
    std::vector<sockaddr_storage> ordered;
    for (std::size_t i = 0; ordered.size() < addresses.size(); ++i) {
        if (i < preferred.size()) {
            ordered.push_back(preferred[i]);
        }
        if (i < other.size()) {
            ordered.push_back(other[i]);
        }
    }
    return ordered;
}

/// Zero once connected, EINPROGRESS until then, or else why it failed.
int connect_status(int socket) {
    pollfd watched{socket, POLLOUT, 0};
    if (::poll(&watched, 1, 0) <= 0) {
        return EINPROGRESS;
    }
    int error = 0;
    socklen_t size = sizeof error;
    return ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

} // namespace

ConnectRace::ConnectRace(const std::vector<sockaddr_storage>& addresses, Time deadline)
    : untried_(interleave_families(addresses)), deadline_(deadline) {
    std::ranges::reverse(untried_);
}

std::optional<ConnectRace::Outcome> ConnectRace::advance(Time now) {
    if (auto won = collect(now)) {
        return won;
    }
    while (!untried_.empty() && now >= next_start_) {
        start_next(now);
        // A near host may have answered already, which counts even if no time is left.
        if (auto won = collect(now)) {
            return won;
        }
    }
    if (attempts_.empty()) {
        return Outcome{.error = last_error_};
    }
    if (now >= deadline_) {
        return Outcome{.error = ETIMEDOUT};
    }
    return std::nullopt;
}

std::optional<ConnectRace::Outcome> ConnectRace::collect(Time now) {
    for (auto attempt = attempts_.begin(); attempt != attempts_.end();) {
        const int status = connect_status(attempt->socket.get());
        if (status == 0) {
            return Outcome{std::move(attempt->socket), attempt->peer};
        }
        if (status == EINPROGRESS) {
            ++attempt;
        } else {
            last_error_ = status;
            next_start_ = now;
            attempt = attempts_.erase(attempt);
        }
    }
    return std::nullopt;
}

void ConnectRace::start_next(Time now) {
    const sockaddr_storage peer = untried_.back();
    untried_.pop_back();
    const socklen_t size = peer.ss_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    Descriptor socket(::socket(peer.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!socket || (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&peer), size) != 0 &&
                    errno != EINPROGRESS)) {
        last_error_ = errno;
        return;
    }
    if (attempts_.size() == attempts_max) {
        attempts_.erase(attempts_.begin());
    }
    attempts_.push_back({std::move(socket), peer});
    // Even a short timeout must leave time for the next address.
    next_start_ = now + std::clamp((deadline_ - now) / 2, attempt_delay_min, attempt_delay);
}

std::vector<int> ConnectRace::pending() const {
    std::vector<int> sockets;
    sockets.reserve(attempts_.size());
    for (const Attempt& attempt : attempts_) {
        sockets.push_back(attempt.socket.get());
    }
    return sockets;
}

Time ConnectRace::wake_at() const {
    return untried_.empty() ? deadline_ : std::min(next_start_, deadline_);
}

} // namespace trunkline
