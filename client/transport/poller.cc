#include "client/transport/poller.hh"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>

namespace trunkline::client {

static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT);

Poller::Poller()
    : epoll_(::epoll_create1(EPOLL_CLOEXEC)), ready_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      timer_(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
    require_success(epoll_ && ready_ && timer_, "cannot make a descriptor to poll");
    control(EPOLL_CTL_ADD, ready_.get(), POLLIN);
    control(EPOLL_CTL_ADD, timer_.get(), POLLIN);
}

void Poller::control(int operation, int fd, short events) const {
    epoll_event event{.events = static_cast<std::uint16_t>(events)};
    require_success(::epoll_ctl(epoll_.get(), operation, fd, &event) == 0,
                    "cannot watch a descriptor");
}

void Poller::toggle_ready() {
    is_ready_ = !is_ready_;
    if (eventfd_t count = 0; is_ready_) {
        ::eventfd_write(ready_.get(), 1);
    } else {
        ::eventfd_read(ready_.get(), &count);
    }
}

// Setting the timer also takes back an expiry. A time of zero stops it.
void Poller::wake_at(Time time) {
    if (std::exchange(wake_at_, time) == time) {
        return;
    }
    itimerspec setting{};
    if (time != never) {
        const std::chrono::nanoseconds since = std::max(time.time_since_epoch(), Duration(1));
        const auto seconds = std::chrono::floor<std::chrono::seconds>(since);
        setting.it_value = {seconds.count(), (since - seconds).count()};
    }
    ::timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

void Poller::watch(Slot slot, int socket, short events) {
    Watched& watched = watched_[static_cast<std::size_t>(slot)];
    if (events == watched.events) {
        return;
    }
    if (events == 0) {
        control(EPOLL_CTL_DEL, watched.socket, 0);
    } else {
        control(watched.events == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, socket, events);
    }
    watched = {socket, events};
}

} // namespace trunkline::client
