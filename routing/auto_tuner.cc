#include "routing/auto_tuner.hh"

#include <algorithm>
#include <utility>

namespace trunkline::routing {
namespace {

constexpr double slow_ms = 20;
constexpr double quick_ms = 2;

/// Full rings that empty faster than this mean a busy core, which another lane would not help.
constexpr double slow_when_full_ms = 5;

} // namespace

bool AutoTuner::retune(const Settings& settings, Time now) {
    settings_ = settings;
    next_look_ = std::min(next_look_, now + settings.interval);
    next_change_ = std::min(next_change_, now + settings.cooldown);
    const unsigned allowed = std::clamp(lanes_, settings.lanes_min, settings.lanes_max);
    return std::exchange(lanes_, allowed) != allowed;
}

bool AutoTuner::on_tick(Time now, double send_latency_ms, double backlog) {
    if (now < next_look_) {
        return false;
    }
    next_look_ = now + settings_.interval;
    if (now < next_change_) {
        return false;
    }
    const bool is_full = backlog >= lanes_ * settings_.ring_bundles;
    if (send_latency_ms > (is_full ? slow_when_full_ms : slow_ms) && lanes_ < settings_.lanes_max) {
        ++lanes_;
    } else if (send_latency_ms < quick_ms && backlog == 0 && lanes_ > settings_.lanes_min) {
        --lanes_;
    } else {
        return false;
    }
    next_change_ = now + settings_.cooldown;
    return true;
}

} // namespace trunkline::routing
