#include "nic/reliable/cubic.hh"

#include <cmath>
#include <utility>

namespace trunkline::nic::reliable {
namespace {

constexpr double steepness = 0.4; // C, in packets per second cubed.
constexpr double beta = 0.7;
constexpr double reno_alpha = 3 * (1 - beta) / (1 + beta);

} // namespace

void Cubic::set_packet_bytes(std::size_t bytes) {
    packet_bytes_ = static_cast<double>(bytes);
    const double packets = state_.threshold == unlimited ? packets_initial : packets_min;
    state_.window = std::max(state_.window, packets * packet_bytes_);
}

void Cubic::handle_acknowledged(Time now, Range numbers, std::size_t bytes,
                                std::uint64_t next_number, const Rtt& rtt) {
    const Duration pause = now - std::exchange(acknowledged_at_, now);
    if (numbers.end <= recovery_end_ || numbers.begin >= in_use_end_) {
        return;
    }
    if (!is_in_slow_start()) {
        // Time spent idle does not count, or the curve would have run away by the next burst.
        state_.elapsed += Seconds(std::min(pause, rtt.smoothed())).count();
        avoid_congestion(static_cast<double>(bytes), Seconds(rtt.smoothed()).count());
        return;
    }
    double growth = 1;
    if (state_.threshold == unlimited) {
        hystart_.add_sample(rtt.latest(), numbers.end - 1, next_number);
        growth = hystart_.growth();
        if (hystart_.is_over()) {
            state_.threshold = state_.window_before_cut = state_.window;
        }
    }
    state_.window = std::min(state_.window + growth * static_cast<double>(bytes), state_.threshold);
    if (!is_in_slow_start()) {
        start_epoch(state_.window);
    }
}

bool Cubic::handle_lost(std::uint64_t number, std::uint64_t next_number) {
    if (number < recovery_end_) {
        losses_since_cut_ += losses_since_cut_ > 0 ? 1 : 0;
        return false;
    }
    state_before_cut_ = state_;
    first_lost_ = number;
    losses_since_cut_ = 1;
    recovery_end_ = next_number;

    // Fast convergence: a flow that is losing ground aims lower, to make room for the newcomer.
    const double window = state_.window;
    const double plateau = window < state_.plateau ? window * (1 + beta) / 2 : window;
    state_.window_before_cut = window;
    state_.window = state_.threshold = std::max(window * beta, packets_min * packet_bytes_);
    start_epoch(plateau);
    return true;
}

void Cubic::handle_spurious_loss(std::uint64_t number) {
    if (number < first_lost_ || losses_since_cut_ == 0) {
        return;
    }
    if (--losses_since_cut_ > 0) {
        return;
    }
    if (state_.window < state_before_cut_.window) {
        state_ = state_before_cut_;
    }
    recovery_end_ = first_lost_;
}

void Cubic::handle_persistent_congestion() {
    state_.window = std::min(state_.window, packets_min * packet_bytes_);
}

void Cubic::start_epoch(double plateau) {
    state_.plateau = std::max(plateau, state_.window);
    state_.plateau_at = std::cbrt((state_.plateau - state_.window) / packet_bytes_ / steepness);
    state_.elapsed = 0;
    state_.reno_window = state_.window;
}

void Cubic::avoid_congestion(double bytes, double rtt_s) {
    const double window = state_.window;
    const double round_trips = std::min(bytes / window, 1.0);
    const double alpha = state_.reno_window < state_.window_before_cut ? reno_alpha : 1;
    state_.reno_window += alpha * packet_bytes_ * round_trips;

    const double target = std::clamp(curve_at(state_.elapsed + rtt_s), window, 1.5 * window);
    state_.window = std::max(window + (target - window) * round_trips, state_.reno_window);
}

double Cubic::curve_at(double elapsed) const {
    const double distance = elapsed - state_.plateau_at;
    return state_.plateau + steepness * packet_bytes_ * distance * distance * distance;
}

} // namespace trunkline::nic::reliable
