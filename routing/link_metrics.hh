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
    std::uint64_t waited_ns = 0;    // By those bundles, in the lanes' rings.
    std::uint64_t backlog = 0;      // Bundles in the rings now.
    std::uint64_t flow_bundles = 0; // Both ways, acknowledgements too.
    std::uint64_t bulk_sent = 0;    // Payload that is not telemetry, and so could use more lanes.

    LaneTotals& operator+=(const LaneTotals& other);
};

/// All that is measured of one edge.
class LinkMetrics {
public:
    static constexpr Duration thin_echo_interval = std::chrono::seconds(4);

    LinkMetrics(Duration rtt_tolerance, Time now)
        : latency(rtt_tolerance), ticked_at_(now), period_began_(now) {}

    /// Every few tens of milliseconds. Unless echoes go `at_full_pace`, silence counts only after
    /// on_asked().
    void on_tick(Time now, const LaneTotals& totals, bool at_full_pace = true);
    void on_asked() { is_asked_ = true; }

    /// True while data crawls, so that echoes would take much of the link, and pauses are long.
    bool is_thin() const { return ticked_at_ < thin_until_; }
    Duration silence() const { return silence_; }
    /// When it last carried anything of a flow.
    Time used_at() const { return used_at_; }
    std::uint64_t bulk_sent() const { return last_.bulk_sent; }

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
    void note_data(Time now, const LaneTotals& totals);
    void end_period(Time now);

    LaneTotals last_;
    Time ticked_at_;
    Time used_at_{};
    bool is_asked_ = false;
    /// What has moved since a bundle was last counted.
    struct Crawl {
        Time began = never;
        Time moved_at{};
        std::uint64_t bytes = 0;
        unsigned moves = 0;
    } crawl_;
    Time thin_until_{};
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
