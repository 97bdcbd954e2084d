#pragma once

#include "base/time.hh"

namespace trunkline::routing {

/// How many lanes a link should have: one more while bundles wait for them, one fewer when idle.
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
        : settings_(settings), lanes_(settings.lanes_min), next_look_(now + settings.interval) {}

    /// Both return true if lanes() has changed.
    bool retune(const Settings& settings, Time now);
    bool on_tick(Time now, double send_latency_ms, double backlog);

    unsigned lanes() const { return lanes_; }

private:
    Settings settings_;
    unsigned lanes_;
    Time next_look_;
    Time next_change_{};
};

} // namespace trunkline::routing
