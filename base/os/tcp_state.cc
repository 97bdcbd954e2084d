#include "base/os/tcp_state.hh"

#include "base/os/descriptor.hh"

#include <linux/tcp.h>
#include <netinet/in.h>

#include <algorithm>

namespace trunkline {

std::optional<TcpState> tcp_state_of(int socket) {
    tcp_info info{};
    socklen_t size = sizeof info;
    if (::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) {
        return std::nullopt;
    }
    // Any answer clears the count of probes, but only progress clears that of retransmissions. So
    // the last of those must have come after the last answer, and have had time for its own.
    constexpr unsigned tries_min = 3;
    const bool resends_in_vain = info.tcpi_retransmits >= tries_min &&
                                 info.tcpi_last_data_sent < info.tcpi_last_ack_recv &&
                                 info.tcpi_last_data_sent > 500 + 2 * (info.tcpi_rtt / 1000);
    return TcpState{info.tcpi_bytes_acked, info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0,
                    std::chrono::milliseconds(info.tcpi_last_ack_recv),
                    info.tcpi_probes >= tries_min || resends_in_vain};
}

void set_keepalive(int socket, Duration timeout) {
    constexpr int probes = 3;
    constexpr int idle_s_max = 32767; // The kernel's.
    const int idle_s =
        std::clamp(static_cast<int>(timeout / std::chrono::seconds(2)), 1, idle_s_max);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, idle_s);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, std::max(idle_s / probes, 1));
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, probes);
}

} // namespace trunkline
