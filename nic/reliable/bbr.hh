#pragma once

#include "nic/reliable/loss_limit.hh"

#include <random>

namespace trunkline::nic::reliable {

/// The congestion window and the pacing rate, from a model of the path, after BBR
/// (draft-ietf-ccwg-bbr). docs/reliable-stream.md lists where it differs.
class Bbr {
public:
    /// Packets numbered below `first_number` belong to an earlier path, and move nothing.
    Bbr(std::uint64_t seed, std::uint64_t first_number);

    std::size_t window_bytes() const { return window_bytes_; }
    double pacing_bytes_per_s(const Rtt& rtt) const;

    /// The estimate of the path's rate.
    double bytes_per_s() const;

    void set_packet_bytes(std::size_t bytes) { path_.set_packet_bytes(bytes); }

    void handle_delivery(Time now, const Delivery& delivery, std::uint64_t next_number,
                         const Rtt& rtt);
    void handle_lost(std::uint64_t number, std::size_t bytes) { limit_.handle_lost(number, bytes); }
    void handle_spurious_loss(std::size_t bytes) { limit_.handle_spurious_loss(bytes); }
    void handle_persistent_congestion();

    /// For a packet sent after a time with nothing to send.
    void handle_app_limited(Time now);

private:
    /// After the first two, it cycles through the next three.
    enum class Phase : std::uint8_t { startup, drain, cruise, probe_up, probe_down, probe_rtt };

    void enter(Phase phase);
    void handle_round(Time now, std::uint64_t next_number);
    void check_startup(bool is_congested);
    void start_cruise();
    void probe_rtt(Time now, const Delivery& delivery, std::uint64_t next_number, Duration sample);
    std::size_t window_target_bytes() const;
    /// In bytes per second.
    double per_rtt(std::size_t packets) const;

    std::uint64_t first_number_;
    PathModel path_;
    LossLimit limit_;
    std::minstd_rand random_;
    std::size_t window_bytes_;

    Phase phase_ = Phase::startup;
    unsigned rounds_ = 0; // In this phase. In startup, since the rate last grew.
    unsigned cruise_rounds_ = 0;
    double bytes_per_s_before_ = 0; // What growth is measured from.
    bool has_filled_path_ = false;
    Time busy_at_; // The end of the last round that was not app-limited.

    Duration rtt_lowest_ = Duration::max(); // Since the last RTT probe began.
    Time rtt_lowest_at_;
    Time rtt_probe_end_ = never;
};

} // namespace trunkline::nic::reliable
