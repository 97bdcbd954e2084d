#pragma once

#include "nic/reliable/hystart.hh"
#include "nic/reliable/packet.hh"
#include "nic/reliable/rtt.hh"

#include <limits>

namespace trunkline::nic::reliable {

/// The congestion window, by CUBIC (RFC 9438).
class Cubic {
public:
    /// Packets numbered below `first_number` belong to an earlier path, and move nothing.
    explicit Cubic(std::uint64_t first_number = 0) : recovery_end_(first_number) {}

    std::size_t window_bytes() const { return static_cast<std::size_t>(state_.window); }
    bool is_in_slow_start() const { return state_.window < state_.threshold; }
    void set_packet_bytes(std::size_t bytes);

    /// A window that is not being used has not been tested, and does not grow.
    void handle_sent(std::uint64_t number, std::size_t bytes_in_flight) {
        const double share_in_use = is_in_slow_start() ? 0.5 : 0.75;
        if (static_cast<double>(bytes_in_flight) >= share_in_use * state_.window) {
            in_use_end_ = number + 1;
        }
    }

    /// `numbers` spans the packets that one acknowledgement newly covered.
    void handle_acknowledged(Time now, Range numbers, std::size_t bytes, std::uint64_t next_number,
                             const Rtt& rtt);

    /// Returns whether the loss cut the window, which happens once per round trip at most.
    bool handle_lost(std::uint64_t number, std::uint64_t next_number);

    /// Undoes the last cut once every loss behind it has proved spurious.
    void handle_spurious_loss(std::uint64_t number);

    void handle_persistent_congestion();

private:
    static constexpr double packets_initial = 10;
    static constexpr double packets_min = 4;
    static constexpr double unlimited = std::numeric_limits<double>::infinity();

    /// In bytes and seconds. The RFC's names are on the right.
    struct State {
        double window = packets_initial * datagram_bytes_base; // cwnd
        double threshold = unlimited;                          // ssthresh
        double window_before_cut = 0;                          // cwnd_prior
        double plateau = 0;                                    // W_max
        double plateau_at = 0;                                 // K
        double elapsed = 0;                                    // t
        double reno_window = 0;                                // W_est
    };

    void start_epoch(double plateau);
    void avoid_congestion(double bytes, double rtt_s);
    double curve_at(double elapsed) const;

    State state_;
    double packet_bytes_ = datagram_bytes_base;
    std::uint64_t in_use_end_ = 0;
    std::uint64_t recovery_end_;
    Time acknowledged_at_;
    Hystart hystart_;

    State state_before_cut_;
    std::uint64_t first_lost_ = 0;
    std::uint64_t losses_since_cut_ = 0;
};

} // namespace trunkline::nic::reliable
