#pragma once

#include "base/time.hh"

#include <algorithm>
#include <cstdint>

namespace trunkline::nic::reliable {

/// How far delivery had come when a packet was sent.
struct DeliveryStamp {
    std::uint64_t bytes = 0;
    Time acknowledged_at; // Of the newest packet that had arrived,
    Time sent_at;         // and when that one was sent.
};

/// Measures the rate at which packets arrive, over the flight of each packet.
class DeliverySampler {
public:
    /// For a packet that is being sent. Time with nothing in flight is no part of any sample.
    const DeliveryStamp& stamp(Time now, bool has_in_flight) {
        if (!has_in_flight) {
            latest_.acknowledged_at = latest_.sent_at = now;
        }
        return latest_;
    }

    /// Takes an acknowledgement of `bytes`, with the time and the stamp of its newest packet.
    double sample_bytes_per_s(Time now, std::size_t bytes, Time sent_at,
                              const DeliveryStamp& stamp) {
        latest_ = {latest_.bytes + bytes, now, std::max(latest_.sent_at, sent_at)};
        // Acknowledgements can bunch up, but packets cannot arrive faster than they were sent.
        const Duration interval =
            std::max({now - stamp.acknowledged_at, sent_at - stamp.sent_at, interval_min});
        return static_cast<double>(latest_.bytes - stamp.bytes) / Seconds(interval).count();
    }

private:
    static constexpr Duration interval_min = std::chrono::microseconds(1);

    DeliveryStamp latest_;
};

} // namespace trunkline::nic::reliable
