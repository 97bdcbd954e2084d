#pragma once

#include "base/time.hh"

#include <cstdint>

namespace trunkline::nic::reliable {

/// HyStart++ (RFC 9406): slows the first slow start when a queue builds, and ends it if the queue
/// stays, so that it need not end in a burst of losses.
class Hystart {
public:
    /// `number` is the packet that gave the sample.
    void add_sample(Duration rtt, std::uint64_t number, std::uint64_t next_number);

    /// Bytes of window to add per byte acknowledged.
    double growth() const { return is_conservative() ? 0.25 : 1; }
    bool is_over() const { return conservative_rounds_ >= conservative_rounds_max; }

private:
    static constexpr unsigned conservative_rounds_max = 5;
    static constexpr Duration unknown = Duration::max();

    bool is_conservative() const { return conservative_baseline_ != unknown; }

    std::uint64_t round_end_ = 0;
    unsigned round_samples_ = 0;
    Duration round_min_ = unknown;
    Duration last_round_min_ = unknown;
    Duration conservative_baseline_ = unknown;
    unsigned conservative_rounds_ = 0;
};

} // namespace trunkline::nic::reliable
