#pragma once

#include "base/time.hh"
#include "routing/link_metrics.hh"

#include <optional>

namespace trunkline::ctrl {

/// When to ping on a liveness connection, and when to give it up.
///
/// An end pings only when it has heard nothing for a while, and the acceptor waits longer, so one
/// ping serves both. Silence counts from the ping, so neither needs to know the other's pace.
class Keepalive {
public:
    /// Within the four minutes after which the hastiest NATs forget a TCP connection.
    static constexpr std::chrono::seconds metered_interval{180};

    struct Settings {
        Duration timeout;
        bool is_dialler;
        bool is_metered;
    };

    explicit Keepalive(const Settings& settings) : settings_(settings) {}

    void on_heard(Time now);
    /// `sent_at` is only the peer's word.
    void on_pong(Time now, Time sent_at);
    /// Something has been sent that must not wait minutes to show that the link is dead.
    void on_sent(Time now) { sent_at_ = std::min(sent_at_, now); }
    void on_lanes(const routing::LaneTotals& totals, Time now);

    /// True if a ping is due, which then counts as sent.
    bool take_ping(Time now);
    bool is_dead(Time now) const;

    std::optional<Duration> round_trip() const { return round_trip_; }

private:
    Duration interval(Time now) const;

    Settings settings_;
    Time heard_at_{};
    Time pinged_at_{};
    Time asked_at_ = never;
    Time sent_at_ = never; // The first, since something was heard.
    std::optional<Duration> round_trip_;
    routing::LaneTotals totals_;
    Time used_at_{};
    Time data_at_{};
    Time lanes_heard_at_{}; // While data moved.
};

} // namespace trunkline::ctrl
