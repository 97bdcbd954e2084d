#pragma once

#include "base/time.hh"

#include <algorithm>
#include <utility>

namespace trunkline::dataplane {

/// The least time that a busy flow's bundles have lately needed to arrive. Frames are dropped on
/// its word, so it errs low: the backlog of one stall does not move it.
class TransitMeter {
public:
    void on_arrival(Duration transit, Time now) {
        if (is_stale(now)) {
            *this = {};
        }
        elapsed_ += std::min(now - std::exchange(sampled_at_, now), gap_max);
        if (elapsed_ >= period) {
            earlier_ = std::exchange(least_, transit);
            elapsed_ = {};
        }
        least_ = std::min(least_, transit);
    }

    Duration least(Time now) const {
        return is_stale(now) ? Duration{} : std::max(std::min(least_, earlier_), Duration{});
    }

private:
    static constexpr Duration period = std::chrono::seconds(1);
    static constexpr Duration gap_max = period / 4;

    bool is_stale(Time now) const { return now - sampled_at_ > 2 * period; }

    Duration least_{};
    Duration earlier_{};
    Duration elapsed_{};
    Time sampled_at_{};
};

} // namespace trunkline::dataplane
