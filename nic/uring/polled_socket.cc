#include "nic/uring/polled_socket.hh"

#include <liburing.h>
#include <sys/ioctl.h>
#include <sys/poll.h>

namespace trunkline::nic::uring {

void keep_stream_honest(int fd) {
    set_option(fd, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
    set_option(fd, SOL_SOCKET, SO_OOBINLINE, 1);
}

PolledSocket::PolledSocket(IoUring& io, Descriptor socket) : io_(io), socket_(std::move(socket)) {
    keep_stream_honest(socket_.get());
}

void PolledSocket::start(Waker& waker) {
    waker_ = &waker;
    watch();
}

void PolledSocket::watch() {
    io_uring_prep_poll_multishot(&io_.request(this), socket_.get(), POLLIN | POLLOUT | POLLRDHUP);
    is_watched_ = true;
}

void PolledSocket::complete(int result, std::uint32_t flags) {
    const int events = result < 0 ? POLLERR : result;
    is_unread_stale_ |= (events & ~POLLOUT) != 0;
    may_write_ |= (events & POLLOUT) != 0;
    if ((events & (POLLRDHUP | POLLHUP)) != 0 && !std::exchange(has_hung_up_, true)) {
        // A peer that has closed forgets the connection in a minute, and would answer a probe with
        // a reset while its last bytes still wait for a slow reader.
        set_option(socket_.get(), SOL_SOCKET, SO_KEEPALIVE, int{probes_after_hang_up_});
    }
    has_failed_ |= (events & POLLERR) != 0;
    if ((flags & IORING_CQE_F_MORE) == 0) {
        is_watched_ = false;
        if (is_closed_) {
            socket_ = {};
        } else if (!has_failed_) {
            watch();
        }
    }
    waker_->wake();
}

void PolledSocket::probe_after_hang_up(bool should_probe) {
    if (std::exchange(probes_after_hang_up_, should_probe) != should_probe && has_hung_up_) {
        set_option(socket_.get(), SOL_SOCKET, SO_KEEPALIVE, int{should_probe});
    }
}

std::size_t PolledSocket::unread() {
    if (std::exchange(is_unread_stale_, false)) {
        int count = 0;
        ::ioctl(socket_.get(), FIONREAD, &count);
        unread_ = count;
        if (count == 0 && has_hung_up_) {
            char byte = 0; // Only a read tells a close from a reset.
            const ssize_t result = ::recv(socket_.get(), &byte, 1, MSG_DONTWAIT | MSG_PEEK);
            is_at_end_ = result == 0;
            has_failed_ |= result < 0 && errno != EAGAIN;
        }
    }
    return unread_;
}

std::size_t PolledSocket::read(MutableBytes into) {
    const ssize_t result = ::recv(socket_.get(), into.data(), into.size(), MSG_DONTWAIT);
    has_failed_ |= result < 0 && errno != EAGAIN;
    const std::size_t count = std::max<ssize_t>(result, 0);
    unread_ = count > 0 ? unread_ - std::min(count, unread_) : 0;
    is_unread_stale_ |= has_hung_up_; // The end has had its event already.
    return count;
}

std::size_t PolledSocket::write(std::span<const iovec> parts) {
    if (!may_write_ || has_failed_) {
        return 0;
    }
    const msghdr message{.msg_iov = const_cast<iovec*>(parts.data()), .msg_iovlen = parts.size()};
    const ssize_t result = ::sendmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    has_failed_ = result < 0 && errno != EAGAIN;
    std::size_t offered = 0;
    for (const iovec& part : parts) {
        offered += part.iov_len;
    }
    may_write_ = std::cmp_equal(result, offered);
    return std::max<ssize_t>(result, 0);
}

void PolledSocket::shut_down_writing() {
    has_failed_ |= ::shutdown(socket_.get(), SHUT_WR) != 0;
}

// Until the poll has completed, the kernel refers to this object.
void PolledSocket::close(bool is_clean) {
    if (std::exchange(is_closed_, true)) {
        return;
    }
    if (is_clean) {
        set_option(socket_.get(), SOL_SOCKET, SO_LINGER, linger{});
    }
    if (is_watched_) {
        io_uring_prep_cancel(&io_.request(nullptr), static_cast<Operation*>(this), 0);
    } else {
        socket_ = {};
    }
}

} // namespace trunkline::nic::uring
