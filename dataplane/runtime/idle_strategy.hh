#pragma once

#include "base/time.hh"

#include <algorithm>

namespace trunkline::dataplane {

/// What a worker does after a poll that found no work. It is told the time.
class IdleStrategy {
public:
    enum class Choice : std::uint8_t {
        spin,
        yield, // Poll again after sched_yield(): the core may be shared with a client.
        sleep,
    };

    void note_work(Duration took, Time now) {
        earned_ = std::min(earned_ + took / 2, earned_max);
        last_work_ = now;
    }

    Choice choose(Duration took, Time now, Time last_frames_at) {
        if (now - last_work_ < spin_time) {
            return Choice::spin;
        }
        earned_ = std::max(earned_ - took, Duration{});
        const bool lingers = now - last_frames_at < linger_time && !is_crowded(now);
        return earned_ > Duration{} || lingers ? Choice::yield : Choice::sleep;
    }

    /// A sleeper is woken ahead of a program that hogs the core. One that yields waits its turn.
    void note_yield(Duration took, Time now) {
        earned_ -= took;
        if (took > hog_time_min) {
            losses_repaid_at_ = std::min(std::max(losses_repaid_at_, now) + time_per_loss * took,
                                         now + debt_max + debt_max / 4);
        }
    }

    Duration quiet_time(Time now) const { return now - last_work_; }

private:
    static constexpr Duration spin_time = std::chrono::microseconds(10);

    /// From 2,000 frames a second on, none waits for a core to wake.
    static constexpr Duration linger_time = std::chrono::microseconds(500);

    /// On a virtual machine a wake-up can take milliseconds, in which the peer runs dry and sleeps
    /// too. So work earns a longer wait, of half its own time and at most this.
    static constexpr Duration earned_max = std::chrono::milliseconds(20);

    /// Lingering may lose a twentieth of the time to hogs, and 50 ms at once.
    static constexpr Duration hog_time_min = std::chrono::milliseconds(1);
    static constexpr int time_per_loss = 20;
    static constexpr Duration debt_max = std::chrono::seconds(1);

    bool is_crowded(Time now) const { return losses_repaid_at_ > now + debt_max; }

    Time last_work_{};
    Duration earned_{};
    Time losses_repaid_at_{};
};

} // namespace trunkline::dataplane
