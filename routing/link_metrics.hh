#pragma once

#include "routing/latency_meter.hh"

#include <cstdint>

namespace trunkline::routing {

/// What a link's lanes have done since it opened.
struct LaneTotals {
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_received = 0;
    std::uint64_t payload_sent = 0;
    std::uint64_t payload_received = 0;
    std::uint64_t packets_sent = 0;
    std::uint64_t packets_lost = 0;
    std::uint64_t bundles_sent = 0;
    std::uint64_t waited_ns = 0; // By those bundles, in the lanes' rings.
    std::uint64_t backlog = 0;   // Bundles in the rings now.

    LaneTotals& operator+=(const LaneTotals& other);
};

/// All that is measured of one edge.
class LinkMetrics {
public:
    LinkMetrics(Duration rtt_tolerance, Time now)
        : latency(rtt_tolerance), ticked_at_(now), period_began_(now) {}

    /// Every few tens of milliseconds.
    void on_tick(Time now, const LaneTotals& totals);

    /// False while nothing has come down any lane for longer than this path explains.
    bool is_alive() const { return latency.is_measured() && silence_ <= silence_limit(); }

    double loss() const;
    double backlog() const { return static_cast<double>(last_.backlog); }
    double send_latency_ms() const { return send_latency_ms_; }
    double sent_mb_per_s() const { return sent_mb_per_s_; }
    double received_mb_per_s() const { return received_mb_per_s_; }

    /// Cresco's composite. It is advertised and shown; routes go by RTT and loss.
    double cost() const;

    LatencyMeter latency;

private:
    Duration silence_limit() const;
    void end_period(Time now);

    LaneTotals last_;
    Time ticked_at_;
    Duration silence_{};
    Duration longest_pause_{};

    LaneTotals period_start_;
    Time period_began_;
    bool was_saturated_ = false;
    double packets_sent_ = 0;
    double packets_lost_ = 0;
    double send_latency_ms_ = 0;
    double sent_mb_per_s_ = 0;
    double received_mb_per_s_ = 0;
};

} // namespace trunkline::routing
