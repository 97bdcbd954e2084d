#pragma once

#include "nic/stream.hh"
#include "nic/uring/io_uring.hh"

namespace trunkline::nic::uring {

/// Lets another thread wake a job, by writing to an eventfd that outlives this.
class Event final : private Operation {
public:
    Event(IoUring& uring, int fd, Waker& waker) : uring_(uring), fd_(fd), waker_(waker) {}

    void start();
    void close();
    bool is_released() const { return !is_watched_; }

private:
    void complete(int result, std::uint32_t flags) override;

    IoUring& uring_;
    int fd_;
    Waker& waker_;
    bool is_watched_ = false;
    bool is_closed_ = false;
};

} // namespace trunkline::nic::uring
