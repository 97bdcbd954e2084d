#include "ctrl/net/silence_watch.hh"

#include "base/os/descriptor.hh"
#include "base/os/tcp_state.hh"

#include <algorithm>

namespace trunkline::ctrl {

SilenceWatch::SilenceWatch(Loop& loop, int socket, Duration timeout)
    : socket_(socket), timeout_(timeout), next_check_(loop) {
    if (tcp_state_of(socket)) {
        set_keepalive(socket, timeout);
        check();
    }
}

void SilenceWatch::check() {
    const TcpState state = tcp_state_of(socket_).value_or(TcpState{});
    if (state.has_vanished(timeout_)) {
        // The kernel would otherwise go on sending after the close.
        set_option(socket_, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
        ::shutdown(socket_, SHUT_RDWR);
    } else {
        next_check_.set(std::max(timeout_ - state.silence, timeout_ / 16), [this] { check(); });
    }
}

} // namespace trunkline::ctrl
