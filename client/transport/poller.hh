#pragma once

#include "base/os/descriptor.hh"
#include "base/time.hh"

#include <array>
#include <cstdint>

namespace trunkline::client {

/// The one descriptor that a program's event loop watches. It stands for the client's sockets,
/// which change with each connection, for its next deadline, and for work that needs no wait.
class Poller {
public:
    enum class Slot : std::uint8_t { first_connection, second_connection };

    /// Everything here that can fail throws std::system_error.
    Poller();

    int fd() const { return epoll_.get(); }

    void set_ready(bool is_ready) {
        if (is_ready != is_ready_) {
            toggle_ready();
        }
    }
    void wake_at(Time time);

    /// Watches `socket` for poll(2) events. With none it is forgotten, which it must be before it
    /// closes: epoll would go on reporting it for as long as a forked child has a copy.
    void watch(Slot slot, int socket, short events);

private:
    struct Watched {
        int socket = -1;
        short events = 0;
    };

    void toggle_ready();
    void control(int operation, int fd, short events) const;

    Descriptor epoll_;
    Descriptor ready_;
    Descriptor timer_;
    bool is_ready_ = false;
    Time wake_at_ = never;
    std::array<Watched, 2> watched_{};
};

} // namespace trunkline::client
