#pragma once

#include "base/time.hh"

#include <algorithm>

namespace trunkline::nic::dpdk {

/// Says when to prove a device's queues again. Not every driver tells of a reset, which then shows
/// only as a port that sends little and hears nothing. So does a peer that is down, so each proof
/// that passes doubles the wait for the next.
class StallDetector {
public:
    static constexpr Duration silence_min = std::chrono::seconds(3);
    static constexpr Duration silence_max = std::chrono::minutes(5);

    /// Totals, in all queues.
    struct Traffic {
        std::uint64_t received;
        std::uint64_t sent;
        std::uint64_t bursts_refused; // By a full ring.
    };

    /// `ring_packets` is what all the transmit rings hold.
    StallDetector(std::uint64_t ring_packets, const Traffic& traffic, Time now)
        : ring_packets_(ring_packets), before_(traffic), since_(now) {}

    bool suspects(const Traffic& traffic, Time now) {
        const std::uint64_t sent = traffic.sent - before_.sent;
        const bool is_alive = traffic.received != before_.received || sent > ring_packets_;
        const bool is_idle = sent == 0 && traffic.bursts_refused == before_.bursts_refused;
        const bool is_due = !is_alive && !is_idle && now - since_ >= silence_;
        if (is_alive || is_idle || is_due) {
            before_ = traffic;
            since_ = now;
        }
        silence_ = is_alive ? silence_min : is_due ? std::min(2 * silence_, silence_max) : silence_;
        return is_due;
    }

private:
    std::uint64_t ring_packets_;
    Traffic before_;
    Time since_;
    Duration silence_ = silence_min;
};

} // namespace trunkline::nic::dpdk
