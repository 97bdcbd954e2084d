#pragma once

#include "base/time.hh"

#include <algorithm>

namespace trunkline::nic::reliable {

/// Lets packets leave at a given rate, in small bursts.
class Pacer {
public:
    Time ready_at() const { return ready_at_; }

    void set_rate(double bytes_per_s, std::size_t packet_bytes) {
        time_per_byte_ = Seconds(1 / std::max(bytes_per_s, bytes_per_s_min));
        credit_max_ = std::max(credit_min, time_for(burst_packets * packet_bytes));
    }

    void handle_sent(Time now, std::size_t bytes) {
        paid_until_ = std::max(paid_until_, now - credit_max_) + time_for(bytes);
        if (paid_until_ > now) {
            ready_at_ = paid_until_ + pause_min;
        }
    }

private:
    /// A pause is not cut short when the rate rises, so none may be long.
    static constexpr double bytes_per_s_min = 1000;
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
