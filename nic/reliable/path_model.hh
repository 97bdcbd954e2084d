#pragma once

#include "nic/reliable/packet.hh"
#include "nic/reliable/rtt.hh"

namespace trunkline::nic::reliable {

/// The smallest window while the RTT is probed.
inline constexpr std::size_t rtt_probe_packets_min = 2;

/// What one acknowledgement shows.
struct Delivery {
    std::uint64_t number_end = 0; // One more than the newest packet that it newly covers.
    std::size_t bytes = 0;
    double bytes_per_s = 0;
    bool is_app_limited = false; // The sender had too little to send, so the path may be faster.
    std::size_t bytes_in_flight = 0;
};

/// What was seen during one round trip.
struct Round {
    double bytes_per_s = 0;
    Duration rtt_min = Duration::max();
    std::size_t bytes_delivered = 0;
    std::size_t bytes_in_flight_max = 0;
    bool is_app_limited = false;
};

/// The path's rate and its round-trip time without a queue, and how its acknowledgements bunch.
class PathModel {
public:
    explicit PathModel(std::uint64_t first_number) : round_end_(first_number) {}

    std::size_t packet_bytes() const { return packet_bytes_; }
    void set_packet_bytes(std::size_t bytes) { packet_bytes_ = bytes; }

    /// Returns whether a round has ended. It is then last_round().
    bool handle_delivery(Time now, const Delivery& delivery, std::uint64_t next_number,
                         const Rtt& rtt);

    /// Makes the present round last until a packet sent from now on is acknowledged.
    void extend_round(std::uint64_t next_number) { round_end_ = next_number; }

    /// Takes the lowest RTT of a probe in place of older ones. Beside a flow that fills the queue,
    /// a window sized from a minimum of ten seconds ago would starve.
    void handle_rtt_probed(Duration lowest) { rtt_probed_ = lowest; }

    /// Forgets the samples from before the previous call.
    void age();

    const Round& last_round() const { return last_round_; }
    double bytes_per_s() const { return std::max(peaks_.bytes_per_s, old_peaks_.bytes_per_s); }
    Duration rtt() const { return rtt_; }
    double bytes_in(Seconds time) const { return bytes_per_s() * time.count(); }
    double bdp_bytes() const { return bytes_in(rtt_); }

    /// The most that was lately acknowledged at one time.
    std::size_t ack_burst_bytes() const {
        return std::max(peaks_.ack_burst_bytes, old_peaks_.ack_burst_bytes);
    }

    /// Whether every packet of the last round waited in a queue, for this share of the RTT.
    bool has_queue(double share = 0.25) const;

    /// Whether a long queue has outlasted the RTT probe, as when another flow keeps it full.
    bool is_contested() const { return is_contested_; }

    /// Whether the hosts' own delays outweigh the path's.
    bool is_short() const { return rtt_ < std::chrono::milliseconds(1); }

private:
    struct Peaks {
        double bytes_per_s = 0;
        std::size_t ack_burst_bytes = 0;
    };

    void update_rtt(const Rtt& rtt);
    void drop_overestimate();

    std::size_t packet_bytes_ = datagram_bytes_base;
    Duration rtt_ = Rtt().of_path();
    Duration rtt_probed_{};
    bool is_contested_ = false;
    Peaks peaks_;
    Peaks old_peaks_;
    Time ack_burst_end_;
    std::size_t ack_burst_bytes_ = 0;

    std::uint64_t round_end_;
    Round round_;
    Round last_round_;
};

} // namespace trunkline::nic::reliable
