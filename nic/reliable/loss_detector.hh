#pragma once

#include "nic/reliable/ledger.hh"
#include "nic/reliable/rtt.hh"

namespace trunkline::nic::reliable {

/// Decides when a packet that others have overtaken is lost (RFC 9002, section 6.1). A path that
/// reorders is judged by time alone, with an allowance that grows when a loss proves spurious.
class LossDetector {
public:
    /// Takes packets in the order of their numbers within each acknowledgement.
    void handle_acknowledged(Time now, std::uint64_t number, const SentPacket& packet,
                             const Rtt& rtt) {
        if (number >= acknowledged_end_) [[likely]] {
            acknowledged_end_ = number + 1;
        } else {
            handle_reordered(now, packet, rtt);
        }
    }

    /// When the packet counts as lost; `never` while no later one has been acknowledged.
    Time lost_at(std::uint64_t number, const SentPacket& packet, const Rtt& rtt) const;

    /// Returns whether everything has been lost for so long that the congestion is persistent
    /// (section 7.6). Takes packets in the order of their numbers.
    bool handle_lost(std::uint64_t number, const SentPacket& packet, const Rtt& rtt);

    /// Once per round trip with losses: the allowance shrinks if it is no longer needed.
    void handle_congestion();

private:
    void handle_reordered(Time now, const SentPacket& packet, const Rtt& rtt);

    std::uint64_t acknowledged_end_ = 0;
    bool path_reorders_ = false;
    Duration allowance_{};
    unsigned congestions_since_reordering_ = 0;
    std::uint64_t lost_run_end_ = 0;
    Time lost_run_start_ = never;
};

} // namespace trunkline::nic::reliable
