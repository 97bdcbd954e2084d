#pragma once

#include "tests/unit/reliable/network.hh"

namespace trunkline::nic::reliable {

/// An endless CUBIC flow (RFC 9438) that competes for the queue of the network's `forth` link. Its
/// packets have no contents, and it hears of a loss when the next packet's acknowledgement is due.
class CubicFlow {
public:
    explicit CubicFlow(Network& network) : network_(network) {}

    /// Runs the network too.
    void run_for(Duration duration);

    std::uint64_t bytes_delivered() const { return bytes_delivered_; }

private:
    struct Packet {
        Time sent_at;
        Time settled_at;
        bool is_lost;
    };

    void send();
    void cut();
    void grow(Seconds rtt);

    Network& network_;
    std::deque<Packet> in_flight_;
    std::uint64_t bytes_delivered_ = 0;
    std::optional<Time> cut_at_;
    double window_ = 10; // In packets, as are the next two.
    double plateau_ = 0;
    double reno_window_ = 0;
    Seconds plateau_after_{};
};

} // namespace trunkline::nic::reliable
