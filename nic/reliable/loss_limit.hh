#pragma once

#include "nic/reliable/path_model.hh"

#include <limits>

namespace trunkline::nic::reliable {

/// Bounds the bytes in flight once losses show that a queue overflows.
///
/// BBR's draft slows down in every round with a loss, and stops probing at 2%. This passes over
/// losses that come without a queue, since sending less would not prevent them.
class LossLimit {
public:
    /// Packets numbered below `first_number` belong to an earlier path, and move nothing.
    explicit LossLimit(std::uint64_t first_number) : cut_end_(first_number) {}

    double bytes() const { return bytes_; }
    void lift() { bytes_ = unlimited; }

    void handle_lost(std::uint64_t number, std::size_t bytes) {
        bytes_lost_ += number >= cut_end_ ? bytes : 0;
    }
    void handle_spurious_loss(std::size_t bytes) { bytes_lost_ -= std::min(bytes, bytes_lost_); }

    /// Returns whether the round's losses cut the limit.
    bool handle_round(const PathModel& path, std::uint64_t next_number);

private:
    void grow(const PathModel& path);

    static constexpr double unlimited = std::numeric_limits<double>::infinity();

    double bytes_ = unlimited;
    std::size_t bytes_lost_ = 0; // In this round.
    std::uint64_t cut_end_;      // Packets below this were sent before the last cut.
    double spare_share_ = 0;     // Of the limit, added in the next round without a queue.
};

} // namespace trunkline::nic::reliable
