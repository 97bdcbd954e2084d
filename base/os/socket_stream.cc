#include "base/os/socket_stream.hh"

#include <linux/pkt_sched.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

namespace trunkline {

SocketStream::SocketStream(Descriptor socket, std::size_t send_buffer_bytes)
    : socket_(std::move(socket)),
      buffer_(std::make_unique_for_overwrite<std::byte[]>(send_buffer_bytes)),
      capacity_(send_buffer_bytes) {}

std::size_t SocketStream::read(MutableBytes into) {
    if (into.empty()) {
        return 0;
    }
    const ssize_t received = ::recv(fd(), into.data(), into.size(), MSG_DONTWAIT);
    if (received > 0) {
        return static_cast<std::size_t>(received);
    }
    if (received == 0) {
        end_reason_ = closed_by_peer;
    } else if (errno != EAGAIN) {
        end_reason_ = ::strerrordesc_np(errno);
    }
    return 0;
}

void SocketStream::flush() {
    if (!has_unsent()) {
        return;
    }
    const ssize_t sent =
        ::send(fd(), buffer_.get() + begin_, end_ - begin_, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
        begin_ += static_cast<std::size_t>(sent);
    } else if (errno != EAGAIN) {
        end_reason_ = ::strerrordesc_np(errno);
        begin_ = end_;
    }
    if (begin_ == end_) {
        begin_ = end_ = 0;
    }
}

std::size_t SocketStream::send(Bytes bytes) {
    std::size_t taken = 0;
    for (flush(); taken < bytes.size() && !has_unsent(); flush()) {
        const std::size_t count = std::min(bytes.size() - taken, writable());
        write(bytes.subspan(taken, count));
        taken += count;
    }
    return taken;
}

void SocketStream::set_dscp(unsigned dscp) const {
    const int traffic_class = static_cast<int>(dscp << 2U);
    const int priority = dscp != 0 ? TC_PRIO_INTERACTIVE : TC_PRIO_BESTEFFORT;
    set_option(fd(), IPPROTO_IP, IP_TOS, traffic_class);
    set_option(fd(), IPPROTO_IPV6, IPV6_TCLASS, traffic_class);
    set_option(fd(), SOL_SOCKET, SO_PRIORITY, priority); // IP_TOS resets it.
}

} // namespace trunkline
