#pragma once

#include "nic/stream.hh"
#include "nic/uring/io_uring.hh"

#include <sys/uio.h>

namespace trunkline::nic::uring {

/// Makes a close a reset, even when the process is killed, and keeps urgent bytes in the stream.
/// Accepted sockets inherit both from their listener.
void keep_stream_honest(int fd);

/// A TCP socket with no buffers of its own. io_uring says when it is ready, and the owner reads and
/// writes its own memory with calls that never wait. So an idle one costs nothing, and no byte is
/// copied on the way.
class PolledSocket final : private Operation {
public:
    PolledSocket(IoUring& io, Descriptor socket);

    void start(Waker& waker);

    /// How many bytes read() would give now.
    std::size_t unread();
    std::size_t read(MutableBytes into);

    /// Returns how much the kernel took. If that is not all, the owner is woken when there is room.
    std::size_t write(std::span<const iovec> parts);
    void shut_down_writing();

    /// True once unread() has found that the peer closed its half and everything is read.
    bool is_at_end() const { return is_at_end_ && !has_failed_; }

    /// What arrived before the failure can still be read.
    bool has_failed() const { return has_failed_; }

    /// A peer that has closed its half gets no keep-alives, unless this says that none of its bytes
    /// are still to be saved. They then find out whether it has gone altogether.
    void probe_after_hang_up(bool should_probe);

    int fd() const { return socket_.get(); }

    /// A close that is not clean is a reset.
    void close(bool is_clean);
    bool is_released() const { return !socket_; }

private:
    void watch();
    void complete(int result, std::uint32_t flags) override;

    IoUring& io_;
    Descriptor socket_;
    Waker* waker_ = nullptr;
    std::size_t unread_ = 0;
    bool is_unread_stale_ = true;
    bool may_write_ = true;
    bool has_hung_up_ = false;
    bool probes_after_hang_up_ = false;
    bool is_at_end_ = false;
    bool has_failed_ = false;
    bool is_watched_ = false;
    bool is_closed_ = false;
};

} // namespace trunkline::nic::uring
