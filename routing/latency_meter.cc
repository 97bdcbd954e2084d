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

constexpr Duration quick_echo_interval = 40ms;

constexpr Duration slow_before_drain = 300ms;

/// A drain leaves the link idle for about a round trip, so this costs it a few percent at most.
constexpr Duration drain_spacing_min = 2s;
constexpr int round_trips_between_drains = 40;

} // namespace

Duration LatencyMeter::rtt() const {
    return std::chrono::duration_cast<Duration>(Milliseconds(rtt_ms_));
}

void LatencyMeter::on_echo(Time sent_at, Time now) {
    const Duration sample = now - sent_at;
    if (is_measured()) {
        const bool is_far = std::chrono::abs(sample - rtt()) > std::max(tolerance_, rtt() / 4);
        surprises_ = is_far ? surprises_ + 1 : 0;
    }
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
    // An echo waits for the answer to the last, so on a long path each stands for several.
    const double kept =
        std::pow(0.875, std::clamp<Duration::rep>(sample / quick_echo_interval, 1, 4));
    rtt_ms_ = is_first ? floor_ms : kept * rtt_ms_ + (1 - kept) * floor_ms;
}

bool LatencyMeter::on_drained(Time now) {
    const bool is_news = draining_since_ && drained_at_ == never;
    drained_at_ = is_news ? now : drained_at_;
    return is_news;
}

void LatencyMeter::on_tick(Time now, bool may_drain) {
    if (draining_since_) {
        // A lossy lane may need longer to empty than its echoes suggest.
        if (!may_drain ||
            now - *draining_since_ > (1s + 4 * slow_sample_) * (1U << drains_failed_)) {
            const unsigned failed = std::min(drains_failed_ + 1, 3U);
            end_drain(now);
            drains_failed_ = failed;
        }
    } else if (may_drain && slow_since_ && now - *slow_since_ >= slow_before_drain &&
               now - drain_ended_at_ >=
                   std::max(drain_spacing_min, round_trips_between_drains * floor_)) {
        draining_since_ = now;
    }
}

void LatencyMeter::end_drain(Time now) {
    draining_since_.reset();
    slow_since_.reset();
    drained_at_ = never;
    drained_echoes_ = drains_failed_ = 0;
    drain_ended_at_ = now;
}

Duration LatencyMeter::echo_interval(Time now) const {
    const bool is_settling = std::chrono::abs(rtt() - floor_) > tolerance_ / 2;
    if (draining_since_ || is_settling || window_.size() < window_samples_min) {
        return quick_echo_interval;
    }
    return last_data_ > now - 1s ? 90ms : idle_echo_interval;
}

} // namespace trunkline::routing
