#include "nic/uring/event.hh"

#include <liburing.h>
#include <poll.h>

namespace trunkline::nic::uring {

// A multishot poll completes at each write, so the count need never be read.
void Event::start() {
    io_uring_prep_poll_multishot(&uring_.request(this), fd_, POLLIN);
    is_watched_ = true;
}

void Event::close() {
    is_closed_ = true;
    io_uring_prep_cancel(&uring_.request(nullptr), static_cast<Operation*>(this), 0);
}

void Event::complete(int /*result*/, std::uint32_t flags) {
    is_watched_ = (flags & IORING_CQE_F_MORE) != 0;
    if (!is_watched_ && !is_closed_) {
        start();
    }
    waker_.wake();
}

} // namespace trunkline::nic::uring
