#pragma once

#include "base/time.hh"

#include <algorithm>

namespace trunkline::gateway {

/// Heart-beats in both directions. An interval of zero turns that direction off.
class Heartbeat {
public:
    void start(Duration ours, Duration theirs, Time now) {
        ours_ = ours;
        theirs_ = theirs;
        sent_at_ = heard_at_ = now;
    }

    void note_sent(Time now) { sent_at_ = now; }
    void note_heard(Time now) { heard_at_ = now; }

    /// Ours go early and theirs may come late, since neither timers nor networks are exact.
    Time beat_at() const { return ours_ > Duration::zero() ? sent_at_ + ours_ / 2 : never; }
    Time dead_at() const { return theirs_ > Duration::zero() ? heard_at_ + 2 * theirs_ : never; }

private:
    Duration ours_{};
    Duration theirs_{};
    Time sent_at_{};
    Time heard_at_{};
};

} // namespace trunkline::gateway
