#include "routing/latency_meter.hh"

#include <algorithm>
#include <cmath>

namespace trunkline::routing {
namespace {

using namespace std::chrono_literals;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr Duration window_length = 500ms;
constexpr std::size_t window_samples_min = 3;
constexpr std::size_t window_samples_max = 1024;

constexpr Duration slow_before_drain = 300ms;
constexpr unsigned drained_echoes_wanted = 3;

/// A drain leaves the link idle for about a round trip, so this costs it a few percent at most.
constexpr Duration drain_spacing_min = 2s;
constexpr int round_trips_between_drains = 40;

} // namespace

Duration LatencyMeter::rtt() const {
    return std::chrono::duration_cast<Duration>(Milliseconds(rtt_ms_));
}

void LatencyMeter::on_echo(Time sent_at, Time now) {
    const Duration sample = now - sent_at;
    if (is_measured() && sample <= floor_ + tolerance_) {
        slow_since_.reset();
        if (draining_since_) {
            end_drain(now);
        }
    }
    if (!is_measured() || last_data_ < sent_at - sample) {
        slow_since_.reset();
        smooth(now, sample);
    } else if (sent_at >= drained_at_) {
        if (drained_echoes_++ == 0) {
            window_.assign(1, {now, sample});
        }
        smooth(now, sample);
        if (drained_echoes_ == drained_echoes_wanted) {
            end_drain(now);
        }
    } else {
        if (sample > floor_ + tolerance_) {
            slow_since_ = slow_since_.value_or(now);
            slow_sample_ = sample;
        }
        smooth(now, std::min(sample, floor_));
    }
}

void LatencyMeter::smooth(Time now, Duration sample) {
    const bool is_first = window_.empty();
    window_.push_back({now, sample});
    while (window_.size() > window_samples_max ||
           (window_.size() > window_samples_min && window_.front().at < now - window_length)) {
        window_.pop_front();
    }
    floor_ = std::ranges::min(window_, {}, &Sample::rtt).rtt;
    const double floor_ms = in_ms(floor_);
    jitter_ms_ = is_first ? floor_ms / 2 : 0.75 * jitter_ms_ + 0.25 * std::abs(rtt_ms_ - floor_ms);
    rtt_ms_ = is_first ? floor_ms : 0.875 * rtt_ms_ + 0.125 * floor_ms;
}

void LatencyMeter::on_drained(Time now) {
    if (draining_since_) {
        drained_at_ = std::min(drained_at_, now);
    }
}

void LatencyMeter::on_tick(Time now, bool may_drain) {
    if (draining_since_) {
        if (!may_drain || now - *draining_since_ > 1s + 4 * slow_sample_) {
            end_drain(now);
        }
    } else if (may_drain && slow_since_ && now - *slow_since_ >= slow_before_drain &&
               now >= next_drain_) {
        draining_since_ = now;
    }
}

void LatencyMeter::end_drain(Time now) {
    draining_since_.reset();
    slow_since_.reset();
    drained_at_ = never;
    drained_echoes_ = 0;
    next_drain_ = now + std::max(drain_spacing_min, round_trips_between_drains * floor_);
}

Duration LatencyMeter::echo_interval(Time now) const {
    const bool is_settling = std::chrono::abs(rtt() - floor_) > tolerance_ / 2;
    if (draining_since_ || is_settling || window_.size() < window_samples_min) {
        return 40ms;
    }
    return last_data_ > now - 1s ? 90ms : idle_echo_interval;
}

} // namespace trunkline::routing
