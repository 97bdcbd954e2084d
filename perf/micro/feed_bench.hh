#pragma once

// RFC 2544's throughput test, on a UDP feed through two gateways that are joined by a DPDK lane.
// The tester sends and receives on two memif ports of its own.

#include "perf/rig/rig.hh"

namespace trunkline::perf {

/// What Ethernet, IPv4 and UDP add to a payload, with the checksum that RFC 2544's sizes include.
inline constexpr std::size_t packet_overhead_bytes = 14 + 20 + 8 + 4;

/// Halves the interval from nothing to `ceiling` until it is within 2%, or under a ten-thousandth
/// of the ceiling. Returns the highest rate that passed, or 0.
inline double search_rate(double ceiling, const std::function<bool(double)>& passes) {
    double passed = 0;
    double failed = ceiling;
    for (double rate = ceiling; failed - passed > std::max(failed / 50, ceiling / 10'000);
         rate = (passed + failed) / 2) {
        (passes(rate) ? passed : failed) = rate;
    }
    return passed;
}

class FeedBench {
public:
    /// DPDK starts once, so a process can make one. `defines` go to both gateways. It and trial()
    /// throw std::runtime_error.
    explicit FeedBench(const std::vector<std::string>& defines);
    ~FeedBench();

    enum class Outcome : std::uint8_t {
        passed,
        refused, // A packet found the first gateway's ring full. A NIC would have dropped it.
        missing, // Some were shed, or came too late.
    };

    /// Offers Ethernet frames of these sizes, in turn, at a steady rate. One that arrives damaged,
    /// repeated or out of order is an error.
    Outcome trial(const std::vector<std::size_t>& frame_sizes, double packets_per_s,
                  Duration duration);

private:
    class Tester;

    Rig rig_;
    std::unique_ptr<Tester> tester_;
};

} // namespace trunkline::perf
