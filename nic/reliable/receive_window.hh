#pragma once

#include "base/time.hh"
#include "nic/reliable/packet.hh"

namespace trunkline::nic::reliable {

/// How far the peer may send beyond what has been read: no more than the path needs, since the
/// excess would only sit in the port's queue and push useful memory out of the cache.
class ReceiveWindow {
public:
    explicit ReceiveWindow(std::size_t bytes_max);

    void start(Time now) { period_start_ = now; }

    /// The offset below which the peer has been allowed to send.
    std::uint64_t limit() const { return limit_; }

    /// Whether so much has been read that the limit is worth a packet of its own.
    bool is_update_due(std::uint64_t offset_read) const {
        return offset_read + bytes_ >= limit_ + bytes_ / 4;
    }

    /// Sizes the window for the highest rate at which the stream has arrived.
    void tune(Time now, std::uint64_t offset_highest, Duration path_rtt);

    /// Returns the limit to tell the peer. It never moves back.
    std::uint64_t advertise(std::uint64_t offset_read);

private:
    std::size_t bytes_max_;
    std::size_t bytes_;
    std::uint64_t limit_ = window_bytes_min;
    Time period_start_;
    std::uint64_t period_offset_ = 0;
    double bytes_per_s_peak_ = 0;
};

} // namespace trunkline::nic::reliable
