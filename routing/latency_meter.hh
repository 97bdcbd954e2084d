#pragma once

#include "base/time.hh"

#include <deque>
#include <optional>

namespace trunkline::routing {

/// An edge's round-trip time without the gateways' own queues in it: the minimum over a short
/// window of echoes, smoothed as Jacobson and Karels do.
///
/// An echo that travelled among data can prove that the path has become faster, but not that it has
/// become slower. When such echoes stay slow, the meter asks for a drain: both ends hold their data
/// back until an echo has crossed the empty link.
class LatencyMeter {
public:
    static constexpr Duration idle_echo_interval = std::chrono::milliseconds(190);
    static constexpr unsigned drained_echoes_wanted = 3;

    /// A rise of less than `tolerance` is not worth a drain.
    explicit LatencyMeter(Duration tolerance) : tolerance_(tolerance) {}

    void set_tolerance(Duration tolerance) { tolerance_ = tolerance; }

    void on_data(Time now) { last_data_ = now; }
    void on_echo(Time sent_at, Time now);

    /// Every lane has answered an echo sent since the drain began, so all are empty. Returns
    /// whether that is news.
    bool on_drained(Time now);

    /// Begins and ends drains. There is no point in one if `may_drain` is false.
    void on_tick(Time now, bool may_drain);

    std::optional<Time> draining_since() const { return draining_since_; }
    Duration echo_interval(Time now) const;

    /// How many echoes in a row have been far from the figure.
    unsigned surprises() const { return surprises_; }

    bool is_measured() const { return !window_.empty(); }
    double rtt_ms() const { return rtt_ms_; }
    double jitter_ms() const { return jitter_ms_; }
    Duration rtt() const;

private:
    struct Sample {
        Time at;
        Duration rtt;
    };

    void smooth(Time now, Duration sample);
    void end_drain(Time now);

    Duration tolerance_;
    std::deque<Sample> window_;
    Duration floor_{}; // The window's minimum.
    double rtt_ms_ = 0;
    double jitter_ms_ = 0;
    unsigned surprises_ = 0;

    Time last_data_ = Time::min();
    std::optional<Time> slow_since_;
    Duration slow_sample_{};
    std::optional<Time> draining_since_;
    Time drained_at_ = never;
    unsigned drained_echoes_ = 0;
    unsigned drains_failed_ = 0; // In a row.
    Time drain_ended_at_{};
};

} // namespace trunkline::routing
