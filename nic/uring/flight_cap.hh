#pragma once

#include "base/bytes.hh"
#include "base/time.hh"

#include <optional>

namespace trunkline::nic::uring {

/// How much a lane's TCP socket may hold, sent or not.
///
/// The kernel's BBR keeps twice what the path holds in flight, and some twenty packets more. On a
/// slow link that is a long queue, in which calls and telemetry wait. Where such a queue shows,
/// this steers a cap by the round trip, and lets go again once the cap has grown large.
///
/// If the queue stays and the rate falls, the queue is another flow's, which would take all that
/// we give up. Then there is no cap for a while.
class FlightCap {
public:
    /// What the kernel says of the socket.
    struct Sample {
        std::uint64_t bytes_acknowledged;
        Duration busy; // In all, with bytes outstanding.
        Duration rtt;
        Duration least_rtt;
    };

    /// Returns whether bytes() has changed.
    bool on_sample(const Sample& sample);

    std::optional<std::size_t> bytes() const { return bytes_; }
    double bytes_per_s() const { return bytes_per_s_; }

private:
    double wanted_bytes(const Sample& sample, Duration busy);

    Sample last_{};
    double bytes_per_s_ = 0;
    double free_bytes_per_s_ = 0; // Before the cap.
    std::optional<std::size_t> bytes_;
    Duration queued_for_{}; // Without a cap; or with one, at a lower rate.
    Duration free_until_{}; // In busy time.
    unsigned failures_ = 0;
};

} // namespace trunkline::nic::uring
