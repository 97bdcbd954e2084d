#include "client/transport/waiter.hh"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <limits>

namespace trunkline::client {

Time deadline_in(Timeout timeout) {
    const Time now = Clock::now();
    if (timeout >= std::chrono::floor<Timeout>(never - now)) {
        return never;
    }
    return now + std::max(timeout, Timeout::zero());
}

Waiter::Waiter() : wakeup_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!wakeup_) {
        throw Error(ErrorCode::unreachable,
                    std::string("cannot create a client: ") + ::strerrordesc_np(errno));
    }
}

bool Waiter::wait(int fd, short events, Time deadline, int also_fd) {
    std::array<pollfd, 3> watched = {
        {{fd, events, 0}, {wakeup_.get(), POLLIN, 0}, {also_fd, POLLIN, 0}}};
    do {
        const Timeout left = std::chrono::ceil<Timeout>(deadline - Clock::now());
        const auto left_ms =
            std::clamp<Timeout::rep>(left.count(), 0, std::numeric_limits<int>::max());
        if (::poll(watched.data(), watched.size(), static_cast<int>(left_ms)) < 0 &&
            errno == EINTR) {
            is_interrupted_ = true;
        }
        if (eventfd_t count = 0; watched[1].revents != 0) {
            ::eventfd_read(wakeup_.get(), &count);
        }
        throw_if_interrupted();
    } while (watched[0].revents == 0 && watched[2].revents == 0 && Clock::now() < deadline);
    return watched[0].revents != 0;
}

void Waiter::interrupt() noexcept {
    is_interrupted_ = true;
    ::eventfd_write(wakeup_.get(), 1);
}

void Waiter::throw_if_interrupted() {
    if (is_interrupted_.exchange(false)) {
        throw Error(ErrorCode::interrupted, "interrupted");
    }
}

} // namespace trunkline::client
