#pragma once

#include "nic/reliable/ledger.hh"

namespace trunkline::nic::reliable {

/// Finds the largest datagram that the path carries, and notices when it no longer does
/// (RFC 8899). One probe is in flight at a time, and it holds only padding.
class MtuProber {
public:
    explicit MtuProber(std::size_t bytes_max);

    std::size_t datagram_bytes() const { return bytes_; }

    /// The size of the probe to send now, or 0.
    std::size_t probe_bytes_due() const { return probe_number_ ? 0 : candidate_bytes_; }
    Time deadline() const { return search_again_at_; }

    /// Falls back to the base size and searches anew, disregarding the packets sent so far.
    void restart(std::uint64_t next_number);

    void handle_probe_sent(std::uint64_t number) { probe_number_ = number; }
    void handle_timeout(Time now);

    void handle_acknowledged(Time now, std::uint64_t number, const SentPacket& packet) {
        if (packet.bytes >= suspect_bytes_) {
            suspect_bytes_ = 0;
            suspect_rounds_ = 0;
        }
        if (packet.bytes >= bytes_) {
            trusted_end_ = std::max(trusted_end_, number + 1);
        }
        if (number == probe_number_) [[unlikely]] {
            bytes_ = packet.bytes;
            choose_candidate(now);
        }
    }

    /// Returns whether the path has turned into a black hole for packets of the present size.
    bool handle_lost(Time now, std::uint64_t number, const SentPacket& packet,
                     std::uint64_t next_number);

private:
    void start_search();
    void choose_candidate(Time now);

    std::size_t bytes_ = datagram_bytes_base;
    std::size_t bytes_max_;
    std::size_t too_many_bytes_ = 0;
    std::size_t candidate_bytes_ = 0;
    unsigned candidate_losses_ = 0;
    std::optional<std::uint64_t> probe_number_;
    Time search_again_at_ = never;

    std::uint64_t trusted_end_ = 0; // Losses below this say nothing new about size.
    std::size_t suspect_bytes_ = 0; // Only a packet this large clears the suspicion.
    unsigned suspect_rounds_ = 0;
};

} // namespace trunkline::nic::reliable
