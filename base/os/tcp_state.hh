#pragma once

#include "base/time.hh"

#include <cstdint>
#include <optional>

namespace trunkline {

/// What the kernel knows of a TCP connection's other end.
struct TcpState {
    std::uint64_t acknowledged_bytes;
    bool has_backlog;   // It has yet to acknowledge some of what was written, or the close.
    Duration silence;   // Since it last acknowledged anything, if only a probe.
    bool is_unanswered; // The kernel has asked again and again. One that does not read answers.

    /// Keep-alives stop while there is a backlog, and the kernel would then try for 15 minutes.
    /// TCP_USER_TIMEOUT shortens that, but also ends a live reader whose window stays closed.
    bool has_vanished(Duration timeout) const { return is_unanswered && silence >= timeout; }
};

/// Nothing for a socket of another kind.
std::optional<TcpState> tcp_state_of(int socket);

/// Has the kernel end an idle connection whose other end has been gone for about that long.
void set_keepalive(int socket, Duration timeout);

} // namespace trunkline
