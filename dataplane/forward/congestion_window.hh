#pragma once

#include "base/bytes.hh"

namespace trunkline::dataplane {

/// How much a flow may have on its way through relays, which cannot push back.
///
/// A relay marks the bundles that meet a queue. Once a round trip the window shrinks by half the
/// share of bundles that were marked, as in DCTCP (RFC 8257), or by half if one was lost.
class CongestionWindow {
public:
    /// What one acknowledgement told.
    struct Feedback {
        std::size_t charge = 0;
        std::uint32_t bundles = 0;
        std::uint32_t marks = 0;
        bool has_loss = false;
    };

    /// Flows that compete settle at shares in proportion to their weights.
    explicit CongestionWindow(std::size_t weight = 1) : weight_(weight) {}

    /// One bundle may always be on its way, however large.
    bool allows(std::size_t in_flight) {
        was_limit_ |= in_flight >= window_;
        return in_flight < window_;
    }

    /// `seen` is the highest transmission that has arrived, and `next` the next to leave.
    void on_ack(const Feedback& feedback, std::uint64_t seen, std::uint64_t next);

private:
    void end_round();

    std::size_t weight_;
    std::size_t window_ = 256 * kib;
    bool is_starting_ = true;
    double marked_share_ = 1;
    unsigned clear_rounds_ = 0;

    Feedback round_;
    std::uint64_t round_ends_at_ = 0;
    bool was_limit_ = false;
    bool is_recovering_ = false; // This round's bundles left before the last cut.
};

} // namespace trunkline::dataplane
