#include "routing/auto_tuner.hh"

#include <algorithm>
#include <utility>

namespace trunkline::routing {
namespace {

constexpr double slow_ms = 20;
constexpr double quick_ms = 2;

/// Full rings that empty faster than this mean a busy core, which another lane would not help.
constexpr double slow_when_full_ms = 5;

constexpr unsigned doublings_max = 6;

} // namespace

bool AutoTuner::retune(const Settings& settings, Time now) {
    settings_ = settings;
    next_look_ = std::min(next_look_, now + settings.interval);
    next_change_ = std::min(next_change_, now + settings.cooldown);
    rate_without_.reset();
    const unsigned allowed = std::clamp(lanes_, settings.lanes_min, settings.lanes_max);
    return std::exchange(lanes_, allowed) != allowed;
}

bool AutoTuner::on_tick(Time now, double send_latency_ms, double backlog,
                        std::uint64_t bytes_sent) {
    if (now < next_look_) {
        return false;
    }
    next_look_ = now + settings_.interval;
    const double rate = static_cast<double>(bytes_sent - std::exchange(bytes_sent_, bytes_sent)) /
                        Seconds(now - std::exchange(looked_at_, now)).count();
    const bool is_full = backlog >= lanes_ * settings_.ring_bundles;
    const bool is_slow = send_latency_ms > (is_full ? slow_when_full_ms : slow_ms);
    // The first slow interval may have been slow only in part, so it is no measure for a trial.
    const bool was_slow = std::exchange(best_rate_, is_slow ? std::max(best_rate_, rate) : 0) > 0;
    if (now < next_change_) {
        return false;
    }
    // It must bring half of what each of the others carried.
    if (const std::optional<double> without = std::exchange(rate_without_, std::nullopt);
        without && is_slow && rate < *without * (1 + 0.5 / (lanes_ - 1))) {
        --lanes_;
        failed_trials_ = std::min(failed_trials_ + 1, doublings_max);
        next_trial_ =
            now + std::max(settings_.cooldown, settings_.interval) * (1U << failed_trials_);
    } else if (is_slow && was_slow && lanes_ < settings_.lanes_max && now >= next_trial_) {
        ++lanes_;
        rate_without_ = best_rate_;
    } else if (send_latency_ms < quick_ms && backlog == 0 && lanes_ > settings_.lanes_min) {
        --lanes_;
        failed_trials_ = 0;
    } else {
        return false;
    }
    next_change_ = now + settings_.cooldown;
    return true;
}

} // namespace trunkline::routing
