#pragma once

#include "base/time.hh"
#include "nic/reliable/packet.hh"

#include <array>

namespace trunkline::nic::reliable {

/// Which packets have arrived: the newest ranges of their numbers.
class AckTracker {
public:
    /// One more than the highest number that arrived.
    std::uint64_t number_end() const {
        return count_ == 0 ? 0 : intervals_[count_ - 1].numbers.end;
    }
    bool is_ack_due() const { return is_ack_due_; }

    /// The number must not have arrived before.
    void add(Time now, std::uint64_t number) {
        is_ack_due_ = true;
        if (count_ == 0 || number != number_end()) [[unlikely]] {
            add_out_of_order(now, number);
            return;
        }
        ++intervals_[count_ - 1].numbers.end;
        intervals_[count_ - 1].reports = 0;
        highest_arrived_at_ = now;
    }

    /// Fills in `number_end` and `delay_us`.
    void write_ack(Time now, AckFields fields, FrameWriter& writer);

private:
    struct Interval {
        Range numbers;
        unsigned reports = 0; // Since it last changed.
    };

    void add_out_of_order(Time now, std::uint64_t number);
    void erase(std::size_t index);

    std::size_t count_ = 0;
    bool is_ack_due_ = false;
    Time highest_arrived_at_;
    std::array<Interval, ack_ranges_max + 1> intervals_; // Oldest first; one spare to insert.
};

} // namespace trunkline::nic::reliable
