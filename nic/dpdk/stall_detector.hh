#pragma once

#include "base/time.hh"

#include <algorithm>
#include <vector>

namespace trunkline::nic::dpdk {

/// Says when to prove a device's queues again. Not every driver tells of a reset or a hang, which
/// then shows as a ring that stays full, or as a port that sends little and hears nothing. A peer
/// that is down looks the same, so each proof that passes doubles the wait for the next.
class StallDetector {
public:
    static constexpr Duration patience_min = std::chrono::seconds(3);
    static constexpr Duration patience_max = std::chrono::minutes(5);

    /// One queue's totals.
    struct Traffic {
        std::uint64_t received;
        std::uint64_t sent;
        std::uint64_t bursts_refused; // By a full ring.
    };
    using Totals = std::vector<Traffic>;

    StallDetector(std::uint64_t ring_packets, Totals totals, Time now)
        : ring_packets_(ring_packets), before_(std::move(totals)), since_(now) {}

    bool suspects(const Totals& totals, Time now) {
        bool is_alive = false;
        bool has_sent = false;
        bool is_blocked = false;
        for (std::size_t queue = 0; queue < totals.size(); ++queue) {
            const Traffic& before = before_[queue];
            const std::uint64_t sent = totals[queue].sent - before.sent;
            is_alive |= totals[queue].received != before.received || sent > ring_packets_;
            has_sent |= sent > 0;
            is_blocked |= sent == 0 && totals[queue].bursts_refused != before.bursts_refused;
        }
        const bool is_odd = is_blocked || (has_sent && !is_alive);
        const bool is_due = is_odd && now - since_ >= patience_;
        if (!is_odd || is_due) {
            before_ = totals;
            since_ = now;
        }
        if (is_due) {
            patience_ = std::min(2 * patience_, patience_max);
        } else if (is_alive && !is_odd) {
            patience_ = patience_min;
        }
        return is_due;
    }

private:
    std::uint64_t ring_packets_;
    Totals before_;
    Time since_;
    Duration patience_ = patience_min;
};

} // namespace trunkline::nic::dpdk
