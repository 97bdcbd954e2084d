#include "client/transport/waiter.hh"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <limits>

namespace trunkline::client {
namespace {

/// A signal that lands between two waits ends neither, so the program is also asked this often.
constexpr Timeout consult_interval{200};

} // namespace

Time deadline_in(Timeout timeout) {
    const Time now = Clock::now();
    if (timeout >= std::chrono::floor<Timeout>(never - now)) {
        return never;
    }
    return now + std::max(timeout, Timeout::zero());
}

Waiter::Waiter(std::function<bool()> should_interrupt)
    : should_interrupt_(std::move(should_interrupt)),
      wakeup_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!wakeup_) {
        throw Error(ErrorCode::unreachable,
                    std::string("cannot create a client: ") + ::strerrordesc_np(errno));
    }
}

bool Waiter::wait(int fd, short events, Time deadline, int also_fd) {
    std::array<pollfd, 3> watched = {
        {{fd, events, 0}, {wakeup_.get(), POLLIN, 0}, {also_fd, POLLIN, 0}}};
    do {
        const Time until = should_interrupt_ ? std::min(deadline, consult_at_) : deadline;
        const Timeout left = std::chrono::ceil<Timeout>(until - Clock::now());
        const auto left_ms =
            std::clamp<Timeout::rep>(left.count(), 0, std::numeric_limits<int>::max());
        const bool was_signalled =
            ::poll(watched.data(), watched.size(), static_cast<int>(left_ms)) < 0 && errno == EINTR;
        consult_program(was_signalled);
        if (eventfd_t count = 0; watched[1].revents != 0) {
            ::eventfd_read(wakeup_.get(), &count);
        }
        throw_if_interrupted();
    } while (watched[0].revents == 0 && watched[2].revents == 0 && Clock::now() < deadline);
    return watched[0].revents != 0;
}

void Waiter::consult_program(bool was_signalled) {
    if (!should_interrupt_) {
        if (was_signalled) {
            is_interrupted_ = true;
        }
    } else if (was_signalled || Clock::now() >= consult_at_) {
        consult_at_ = Clock::now() + consult_interval;
        if (should_interrupt_()) {
            was_programs_wish_ = true;
            throw Error(ErrorCode::interrupted, "interrupted");
        }
    }
}

void Waiter::postpone_interruption() noexcept {
    if (!was_programs_wish_) {
        interrupt();
    }
}

void Waiter::interrupt() noexcept {
    is_interrupted_ = true;
    ::eventfd_write(wakeup_.get(), 1);
}

void Waiter::throw_if_interrupted() {
    if (is_interrupted_.exchange(false)) {
        was_programs_wish_ = false;
        throw Error(ErrorCode::interrupted, "interrupted");
    }
}

} // namespace trunkline::client
