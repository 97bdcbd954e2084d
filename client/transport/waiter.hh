#pragma once

#include "base/os/descriptor.hh"
#include "base/time.hh"

#include <trunkline/client.hh>

#include <atomic>

namespace trunkline::client {

/// `never` for a timeout too long for the clock.
Time deadline_in(Timeout timeout);

/// Runs `work`, for which an interruption is a normal end.
template <typename Work>
void until_interrupted(Work work) {
    try {
        work();
    } catch (const Error& error) {
        if (error.code() != ErrorCode::interrupted) {
            throw;
        }
    }
}

/// Where the library blocks, so that one place deals with deadlines and interruptions.
class Waiter {
public:
    explicit Waiter(std::function<bool()> should_interrupt = {});

    /// Waits for poll(2) events. False at the deadline; throws Error if interrupted.
    /// It is also false as soon as `also_fd` is readable.
    bool wait(int fd, short events, Time deadline, int also_fd = -1);
    void sleep_until(Time deadline) { wait(-1, 0, deadline); }

    void interrupt() noexcept;
    void throw_if_interrupted();
    /// For one that was caught: it ends the next wait, unless the program knows of it already.
    void postpone_interruption() noexcept;

private:
    void consult_program(bool was_signalled);

    std::function<bool()> should_interrupt_;
    Time consult_at_{};
    bool was_programs_wish_ = false; // The last interruption came from `should_interrupt_`.
    std::atomic<bool> is_interrupted_{false};
    Descriptor wakeup_;
};

} // namespace trunkline::client
