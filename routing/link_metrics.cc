#include "routing/link_metrics.hh"

#include <algorithm>

namespace trunkline::routing {
namespace {

using namespace std::chrono_literals;

constexpr Duration silence_limit_min = 450ms;
constexpr int round_trips_of_silence = 4;

/// Time in which we did not run ourselves is no evidence against the peer.
constexpr Duration silence_per_tick_max = 60ms;

constexpr std::uint64_t data_bytes_min = 1024; // In one tick. Echoes come to less.
constexpr unsigned crawl_moves_min = 3;        // Fewer could be one stall.
constexpr double thin_bytes_per_s = 32e3;
constexpr Duration thin_for = 15s;

constexpr Duration period = 250ms;
constexpr double gain = 0.2;

/// Per period. Pauses are half forgotten in about 9 s, and packets in about 17 s.
constexpr double pause_memory = 0.98;
constexpr double packet_memory = 0.99;

/// Counted as sent and not lost, so that one loss among a few packets is not a high rate.
constexpr double packets_assumed = 200;

} // namespace

LaneTotals& LaneTotals::operator+=(const LaneTotals& other) {
    for (const auto figure :
         {&LaneTotals::bytes_sent, &LaneTotals::bytes_received, &LaneTotals::payload_sent,
          &LaneTotals::payload_received, &LaneTotals::packets_sent, &LaneTotals::packets_lost,
          &LaneTotals::bundles_sent, &LaneTotals::waited_ns, &LaneTotals::backlog,
          &LaneTotals::flow_bundles, &LaneTotals::bulk_sent}) {
        this->*figure += other.*figure;
    }
    return *this;
}

// A slow or lossy link that comes near the limit raises it, so it does not flap.
Duration LinkMetrics::silence_limit() const {
    return std::max(silence_limit_min + round_trips_of_silence * latency.rtt(),
                    2 * longest_pause_) +
           (is_thin() ? 2 * thin_echo_interval : Duration{});
}

void LinkMetrics::on_tick(Time now, const LaneTotals& totals, bool at_full_pace) {
    if (totals.bytes_received == last_.bytes_received) {
        const Duration counted = at_full_pace || is_asked_ ? silence_per_tick_max : Duration{};
        silence_ += std::min(now - ticked_at_, counted);
    } else {
        if (latency.is_measured() && silence_ < 3 * silence_limit() / 2) {
            longest_pause_ = std::max(longest_pause_, silence_);
        }
        silence_ = {};
        is_asked_ = false;
    }
    used_at_ = totals.flow_bundles != last_.flow_bundles ? now : used_at_;
    note_data(now, totals);
    was_saturated_ |= totals.backlog > 0;
    ticked_at_ = now;
    last_ = totals;
    if (now - period_began_ >= period) {
        end_period(now);
    }
}

// The totals count a bundle only when it begins to leave, or has arrived whole.
void LinkMetrics::note_data(Time now, const LaneTotals& totals) {
    const std::uint64_t moved = std::max(totals.bytes_sent - last_.bytes_sent,
                                         totals.bytes_received - last_.bytes_received);
    if (moved >= data_bytes_min || totals.payload_sent != last_.payload_sent ||
        totals.payload_received != last_.payload_received) {
        latency.on_data(now);
    }
    if (totals.flow_bundles != last_.flow_bundles || now - crawl_.moved_at > thin_echo_interval) {
        crawl_ = {.moved_at = now};
    } else if (moved >= data_bytes_min) {
        crawl_ = {std::min(crawl_.began, now), now, crawl_.bytes + moved, crawl_.moves + 1};
        if (const Seconds taken = now - crawl_.began;
            taken > 1s && crawl_.moves >= crawl_moves_min &&
            static_cast<double>(crawl_.bytes) < thin_bytes_per_s * taken.count()) {
            thin_until_ = now + thin_for;
        }
    }
}

void LinkMetrics::end_period(Time now) {
    const auto growth_of = [this](std::uint64_t LaneTotals::* figure) {
        return static_cast<double>(last_.*figure - period_start_.*figure);
    };
    const double microseconds =
        std::chrono::duration<double, std::micro>(now - period_began_).count();
    sent_mb_per_s_ += gain * (growth_of(&LaneTotals::bytes_sent) / microseconds - sent_mb_per_s_);
    received_mb_per_s_ +=
        gain * (growth_of(&LaneTotals::bytes_received) / microseconds - received_mb_per_s_);

    const double bundles = growth_of(&LaneTotals::bundles_sent);
    if (bundles > 0 || last_.backlog == 0) {
        const double waited_ms = growth_of(&LaneTotals::waited_ns) / 1e6;
        send_latency_ms_ += gain * (waited_ms / std::max(bundles, 1.0) - send_latency_ms_);
    }
    // What a lane loses while it fills a link, or just after, is how it finds the link's rate.
    if (!was_saturated_ && send_latency_ms_ < 1) {
        packets_sent_ = packet_memory * packets_sent_ + growth_of(&LaneTotals::packets_sent);
        packets_lost_ = packet_memory * packets_lost_ + growth_of(&LaneTotals::packets_lost);
    }
    longest_pause_ = std::chrono::duration_cast<Duration>(longest_pause_ * pause_memory);
    was_saturated_ = false;
    period_start_ = last_;
    period_began_ = now;
}

double LinkMetrics::loss() const {
    return std::min(packets_lost_ / (packets_sent_ + packets_assumed), 1.0);
}

double LinkMetrics::cost() const {
    const double delay_ms = latency.is_measured() ? latency.rtt_ms() + 4 * latency.jitter_ms() : 1;
    return delay_ms + send_latency_ms_ + 0.1 * backlog() + 50 / std::max(1.0, sent_mb_per_s_);
}

} // namespace trunkline::routing
