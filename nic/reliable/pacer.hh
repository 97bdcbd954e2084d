#pragma once

#include "nic/reliable/cubic.hh"

namespace trunkline::nic::reliable {

/// Spreads a window of packets over the round trip, in small bursts.
class Pacer {
public:
    Time ready_at() const { return ready_at_; }

    void set_rate(const Cubic& cubic, const Rtt& rtt, std::size_t packet_bytes) {
        // A host that was descheduled inflates the smoothed RTT of a short path a hundredfold.
        const Duration round_trip = std::min(rtt.smoothed(), 2 * rtt.min());
        const double gain = cubic.is_in_slow_start() ? 2 : 1.25;
        time_per_byte_ = round_trip / (gain * static_cast<double>(cubic.window_bytes()));
        credit_max_ = std::max(credit_min, time_for(burst_packets * packet_bytes));
    }

    void handle_sent(Time now, std::size_t bytes) {
        paid_until_ = std::max(paid_until_, now - credit_max_) + time_for(bytes);
        if (paid_until_ > now) {
            ready_at_ = paid_until_ + pause_min;
        }
    }

private:
    /// Lets packets leave, and so be acknowledged, several at a time.
    static constexpr Duration pause_min = std::chrono::microseconds(50);
    /// Unused time that is made up for, so that a late timer costs no throughput.
    static constexpr Duration credit_min = std::chrono::microseconds(250);
    static constexpr std::size_t burst_packets = 10;

    Duration time_for(std::size_t bytes) const {
        return std::chrono::duration_cast<Duration>(time_per_byte_ * static_cast<double>(bytes));
    }

    std::chrono::duration<double, Duration::period> time_per_byte_{};
    Duration credit_max_ = credit_min;
    Time paid_until_;
    Time ready_at_;
};

} // namespace trunkline::nic::reliable
