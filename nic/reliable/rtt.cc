#include "nic/reliable/rtt.hh"

namespace trunkline::nic::reliable {
namespace {

using namespace std::chrono_literals;

constexpr Duration sample_min = 1us;
constexpr Duration min_period = 5s;
constexpr Duration timer_granularity = 1ms;
/// Bounds how long a lane stays silent after its path has come back.
constexpr Duration backoff_max = 500ms;
constexpr unsigned doublings_max = 10;

} // namespace

void Rtt::add_sample(Time now, Duration sample, Duration ack_delay) {
    latest_ = std::max(sample, sample_min);
    sampled_at_ = now;
    if (sample_count_++ == 0) {
        smoothed_ = min_ever_ = min_of_period_ = min_of_last_period_ = latest_;
        variation_ = latest_ / 2;
        period_start_ = now;
        return;
    }
    if (now - period_start_ >= min_period) {
        min_of_last_period_ = min_of_period_;
        min_of_period_ = latest_;
        period_start_ = now;
    }
    min_of_period_ = std::min(min_of_period_, latest_);
    min_ever_ = std::min(min_ever_, latest_);

    if (latest_ - ack_delay >= min()) {
        latest_ -= ack_delay;
    }
    variation_ = (3 * variation_ + std::chrono::abs(smoothed_ - latest_)) / 4;
    smoothed_ = (7 * smoothed_ + latest_) / 8;
}

Duration Rtt::probe_timeout() const {
    return smoothed_ + std::max(4 * variation_, timer_granularity) + host_delay_max;
}

Duration Rtt::backed_off(unsigned attempts) const {
    const Duration timeout = probe_timeout();
    return std::min(timeout * (1U << std::min(attempts, doublings_max)),
                    std::max(timeout, backoff_max));
}

} // namespace trunkline::nic::reliable
