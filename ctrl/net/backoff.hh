#pragma once

#include "base/time.hh"

#include <algorithm>
#include <random>

namespace trunkline::ctrl {

/// When to try again: twice as late after each failure, up to a cap, and jittered so that gateways
/// that failed together do not return together.
class Backoff {
public:
    Backoff(Duration first, Duration cap, std::uint64_t seed)
        : first_(std::min(first, cap)), cap_(cap), delay_(first_), random_(seed) {}

    void fail(Time now) {
        ++failures_;
        retry_at_ = now + std::chrono::duration_cast<Duration>(
                              delay_ * std::uniform_real_distribution(0.5, 1.0)(random_));
        delay_ = std::min(2 * delay_, cap_);
    }

    void reset() {
        failures_ = 0;
        delay_ = first_;
        retry_at_ = {};
    }

    bool is_due(Time now) const { return now >= retry_at_; }
    Time retry_at() const { return retry_at_; }
    unsigned failures() const { return failures_; }

private:
    Duration first_;
    Duration cap_;
    Duration delay_;
    std::minstd_rand random_;
    Time retry_at_{};
    unsigned failures_ = 0;
};

} // namespace trunkline::ctrl
