#pragma once

#include "nic/reliable/bbr.hh"
#include "nic/reliable/loss_detector.hh"
#include "nic/reliable/mtu_prober.hh"
#include "nic/reliable/pacer.hh"
#include "nic/reliable/send_buffer.hh"

namespace trunkline::nic::reliable {

/// The sending half of a connection: decides which numbered packet goes out when, and learns from
/// what becomes of it.
class Sender {
public:
    enum class Due : std::uint8_t { nothing, data, timeout_probe, mtu_probe, ping };

    Sender(std::size_t datagram_bytes_max, std::size_t window_bytes_max, std::uint64_t seed,
           Counters& counters);

    SendBuffer& buffer() { return buffer_; }
    const SendBuffer& buffer() const { return buffer_; }
    const Rtt& rtt() const { return rtt_; }
    std::uint64_t next_number() const { return ledger_.next_number(); }
    std::size_t datagram_bytes() const { return mtu_.datagram_bytes(); }
    double bytes_per_s() const { return bbr_.bytes_per_s(); }

    /// Whether the peer has ever acknowledged a packet. Until then only pings are sent.
    bool is_established() const { return is_established_; }

    Due due(Time now) const {
        if (timeout_probes_due_ > 0) {
            return Due::timeout_probe;
        }
        if (is_established_ && mtu_.probe_bytes_due() > 0 && !ledger_.is_full()) {
            return Due::mtu_probe;
        }
        if (may_send_data() && now >= pacer_.ready_at()) {
            return Due::data;
        }
        return is_ping_due_ && !ledger_.is_full() ? Due::ping : Due::nothing;
    }

    /// The bytes for the packet that is due. Without any, it is a ping.
    Range take_data(Due due);
    std::size_t mtu_probe_bytes() const { return mtu_.probe_bytes_due(); }

    /// Records that the packet which was due has gone out, with next_number().
    void handle_sent(Time now, Due due, Range offsets, std::size_t packet_bytes);

    /// Asks for a numbered packet, with or without data.
    void ping() { is_ping_due_ = true; }

    /// Keeps the RTT known at an end that only receives.
    void refresh_rtt(Time now);

    /// Whether the acknowledgement covers only what was sent, as handle_ack() requires.
    bool is_plausible(const Ack& ack) const {
        return ack.fields.number_end <= next_number() &&
               ack.fields.offset_received <= buffer_.outstanding().end;
    }

    void handle_ack(Time now, const Ack& ack);
    void handle_timeout(Time now);

    /// Forgets what was learnt about the path: its RTT, capacity and MTU.
    void handle_new_path();

    Time deadline() const;

    std::uint64_t packets_arrived() const { return packets_arrived_; }
    std::uint64_t packets_lost() const { return packets_lost_; }

private:
    bool may_send_data() const {
        return is_established_ && buffer_.has_sendable() && !ledger_.is_full() &&
               (ledger_.bytes_in_flight() < bbr_.window_bytes() || may_exceed_window_);
    }

    void acknowledge_packets(Time now, const Ack& ack);
    void watch_for_starvation(Time now);
    void apply_rates();
    void detect_losses(Time now);
    void lose_oldest(Time now);
    void restart_search_and_window();
    Time probe_at() const;

    Counters& counters_;
    std::uint64_t seed_;
    std::uint64_t packets_arrived_ = 0;
    std::uint64_t packets_lost_ = 0;
    SendBuffer buffer_;
    Ledger ledger_;
    Rtt rtt_;
    LossDetector loss_detector_;
    DeliverySampler sampler_;
    Bbr bbr_;
    Pacer pacer_;
    MtuProber mtu_;

    Time starved_at_; // From when the path goes unused for want of data, or `never`.
    std::uint64_t app_limited_end_ = 0; // Samples are app-limited until this packet has arrived.
    std::uint64_t acknowledged_end_ = 0;
    std::uint64_t loss_round_end_ = 0;
    Time loss_at_ = never;
    Time probe_timer_start_;
    unsigned probe_timeouts_ = 0; // Since the last acknowledgement.
    unsigned window_probes_ = 0;  // Since the peer's limit last moved.
    unsigned timeout_probes_due_ = 0;
    bool is_ping_due_ = false;
    bool may_exceed_window_ = false; // By one packet, so that a cut does not delay the repair.
    bool is_established_ = false;
};

} // namespace trunkline::nic::reliable
