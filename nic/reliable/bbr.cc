#include "nic/reliable/bbr.hh"

namespace trunkline::nic::reliable {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t window_packets_initial = 10;
/// One fewer than the draft's: at 50 kbit/s each packet is 240 ms of queue.
constexpr std::size_t window_packets_min = 3;
/// Every window also covers this, for the hosts' batching, which dwarfs the RTT of a short path.
constexpr Duration batching_time = 2ms;

constexpr double startup_growth_min = 1.25;
constexpr unsigned startup_flat_rounds_max = 3;
/// A probe that finds this much more is repeated at once.
constexpr double probe_growth_min = 1.15;
constexpr std::size_t probe_packets_extra = 2;
constexpr unsigned cruise_rounds_min = 4;
constexpr unsigned cruise_rounds_spread = 6;

constexpr Duration rtt_probe_interval = 4s;
constexpr Duration rtt_probe_time = 200ms;
/// A path that has not been filled for this long may have more room than it had.
constexpr Duration model_life = 10s;

struct Gains {
    double pacing;
    double window;
};

/// By phase. Cruising is just under the estimate, so that a queue shrinks.
constexpr auto gains =
    std::to_array<Gains>({{2.77, 2.25}, {0.35, 2}, {0.99, 2}, {1.25, 2.25}, {0.75, 2}, {1, 0.75}});

} // namespace

// Timing gives away what is drawn here, so it gets only a part of the seed that challenges use.
Bbr::Bbr(std::uint64_t seed, std::uint64_t first_number)
    : first_number_(first_number), path_(first_number), limit_(first_number),
      random_(static_cast<std::uint16_t>(seed)),
      window_bytes_(window_packets_initial * datagram_bytes_base) {}

double Bbr::per_rtt(std::size_t packets) const {
    return static_cast<double>(packets * path_.packet_bytes()) / Seconds(path_.rtt()).count();
}

double Bbr::bytes_per_s() const {
    return std::max(path_.bytes_per_s(), has_filled_path_ ? 0 : per_rtt(window_packets_initial));
}

double Bbr::pacing_bytes_per_s(const Rtt& rtt) const {
    if (path_.is_short()) {
        // The samples measure the hosts, whose speed changes by the millisecond, so the window
        // alone sets the rate. One that was descheduled inflates the smoothed RTT a hundredfold.
        const Seconds round_trip = std::min(rtt.smoothed(), 2 * path_.rtt());
        const double gain = phase_ == Phase::startup ? 2 : 1.25;
        return gain * static_cast<double>(window_bytes_) / round_trip.count();
    }
    const double gain = gains[static_cast<std::size_t>(phase_)].pacing;
    if (phase_ == Phase::startup) {
        return gain * std::max(path_.bytes_per_s(), per_rtt(window_packets_initial));
    }
    // A quarter more of a few packets would not show in the samples. It also lets the lane with
    // the smaller share gain the most.
    const double extra = phase_ == Phase::probe_up ? per_rtt(probe_packets_extra) : 0;
    return gain * path_.bytes_per_s() + extra;
}

std::size_t Bbr::window_target_bytes() const {
    const double gain = gains[static_cast<std::size_t>(phase_)].window;
    const auto packet = static_cast<double>(path_.packet_bytes());
    double bytes = path_.bytes_in(gain * path_.rtt() + batching_time);
    if (phase_ != Phase::probe_rtt || path_.is_short()) {
        bytes += std::max(static_cast<double>(path_.ack_burst_bytes()) - packet, 0.0);
    }
    const auto packets = static_cast<std::size_t>(std::min(bytes, limit_.bytes()) / packet);
    const std::size_t packets_min = phase_ == Phase::startup     ? window_packets_initial
                                    : phase_ == Phase::probe_rtt ? rtt_probe_packets_min
                                                                 : window_packets_min;
    return std::max(packets, packets_min) * path_.packet_bytes();
}

void Bbr::handle_delivery(Time now, const Delivery& delivery, std::uint64_t next_number,
                          const Rtt& rtt) {
    if (delivery.number_end <= first_number_) {
        return;
    }
    if (path_.handle_delivery(now, delivery, next_number, rtt)) {
        handle_round(now, next_number);
    }
    // A queue that outlasts a round may be another flow's, which would take all that is given up.
    const double drained_bytes = path_.bdp_bytes() + static_cast<double>(path_.packet_bytes());
    if ((phase_ == Phase::drain || phase_ == Phase::probe_down) &&
        (static_cast<double>(delivery.bytes_in_flight) <= drained_bytes || rounds_ > 0)) {
        start_cruise();
    }
    probe_rtt(now, delivery, next_number, rtt.latest());

    const std::size_t floor =
        phase_ == Phase::startup ? window_packets_initial * path_.packet_bytes() : 0;
    window_bytes_ = std::clamp(window_bytes_ + delivery.bytes, floor, window_target_bytes());
}

void Bbr::enter(Phase phase) {
    phase_ = phase;
    rounds_ = 0;
}

void Bbr::handle_round(Time now, std::uint64_t next_number) {
    const bool is_congested = limit_.handle_round(path_, next_number);
    const bool is_app_limited = path_.last_round().is_app_limited;
    busy_at_ = is_app_limited ? busy_at_ : now;
    // Only rounds that try the path move the cycle on, so a lull does not age the model.
    rounds_ += is_app_limited && phase_ != Phase::probe_rtt ? 0 : 1;
    if (phase_ == Phase::startup) {
        check_startup(is_congested);
    } else if (phase_ == Phase::cruise && rounds_ > cruise_rounds_) {
        bytes_per_s_before_ = path_.bytes_per_s();
        path_.age();
        enter(Phase::probe_up);
    } else if (phase_ == Phase::probe_up && rounds_ > 0) {
        enter(Phase::probe_down);
    }
    if (phase_ == Phase::cruise && !is_congested &&
        path_.bytes_per_s() > probe_growth_min * bytes_per_s_before_) {
        bytes_per_s_before_ = path_.bytes_per_s();
        enter(Phase::probe_up);
    }
}

void Bbr::check_startup(bool is_congested) {
    if (path_.bytes_per_s() >= startup_growth_min * bytes_per_s_before_) {
        bytes_per_s_before_ = path_.bytes_per_s();
        rounds_ = 0;
    }
    // A queue confirms what further flat rounds would, and they would only prolong it.
    const unsigned rounds_max = path_.has_queue() ? 2 : startup_flat_rounds_max;
    // Startup's gain cannot build such a queue, so the initial window alone is too much.
    const Round& round = path_.last_round();
    const bool is_flooded = !round.is_app_limited &&
                            round.rtt_min > 3 * path_.rtt() + 2 * host_delay_max &&
                            path_.has_queue();
    if (is_congested || is_flooded || rounds_ >= rounds_max) {
        has_filled_path_ = true;
        bytes_per_s_before_ = path_.bytes_per_s();
        enter(Phase::drain);
    }
}

void Bbr::start_cruise() {
    // At random, so that lanes do not probe in step.
    cruise_rounds_ = cruise_rounds_min + random_() % cruise_rounds_spread;
    enter(Phase::cruise);
}

/// Lanes that share a queue see their lowest RTT together, and so come to empty it together.
void Bbr::probe_rtt(Time now, const Delivery& delivery, std::uint64_t next_number,
                    Duration sample) {
    rtt_lowest_ = std::min(rtt_lowest_, sample);
    if (sample <= rtt_lowest_ + rtt_lowest_ / 32 || delivery.is_app_limited) {
        rtt_lowest_at_ = now;
    }
    if (phase_ != Phase::probe_rtt) {
        if (phase_ != Phase::startup && now - rtt_lowest_at_ > rtt_probe_interval) {
            rtt_lowest_ = sample;
            rtt_probe_end_ = never;
            enter(Phase::probe_rtt);
        }
    } else if (rtt_probe_end_ == never) {
        if (delivery.bytes_in_flight <= window_target_bytes()) {
            rtt_probe_end_ = now + rtt_probe_time;
            path_.extend_round(next_number);
            rounds_ = 0;
        }
    } else if (rounds_ > 0 && now >= rtt_probe_end_) {
        rtt_lowest_at_ = now;
        path_.handle_rtt_probed(rtt_lowest_);
        cruise_rounds_ = 1; // The samples since the last probe for rate say little.
        enter(Phase::cruise);
        window_bytes_ = window_target_bytes();
    }
}

void Bbr::handle_persistent_congestion() {
    window_bytes_ = std::min(window_bytes_, window_packets_min * path_.packet_bytes());
}

void Bbr::handle_app_limited(Time now) {
    if (now - busy_at_ > model_life) {
        busy_at_ = rtt_lowest_at_ = now;
        bytes_per_s_before_ = 0;
        limit_.lift();
        enter(Phase::startup);
        window_bytes_ = std::max(window_bytes_, window_packets_initial * path_.packet_bytes());
    }
}

} // namespace trunkline::nic::reliable
