#pragma once

#include "base/time.hh"

#include <cstdint>
#include <optional>

namespace trunkline::routing {

/// How many lanes a link should have: one more while bundles wait for them, one fewer when idle.
/// A lane that adds no throughput is taken back, and the next is tried ever later.
class AutoTuner {
public:
    struct Settings {
        Duration interval;
        Duration cooldown; // Between two changes.
        unsigned lanes_min;
        unsigned lanes_max;
        unsigned ring_bundles; // What one lane's ring holds.
    };

    AutoTuner(const Settings& settings, Time now)
        : settings_(settings), lanes_(settings.lanes_min), next_look_(now + settings.interval),
          looked_at_(now) {}

    /// Both return true if lanes() has changed.
    bool retune(const Settings& settings, Time now);
    bool on_tick(Time now, double send_latency_ms, double backlog, std::uint64_t bytes_sent);

    unsigned lanes() const { return lanes_; }

private:
    Settings settings_;
    unsigned lanes_;
    Time next_look_;
    Time next_change_{};

    Time looked_at_;
    std::uint64_t bytes_sent_ = 0;
    double best_rate_ = 0;               // Since bundles began to wait.
    std::optional<double> rate_without_; // The newest lane, while that is on trial.
    unsigned failed_trials_ = 0;
    Time next_trial_{};
};

} // namespace trunkline::routing
