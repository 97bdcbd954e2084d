#pragma once

#include "base/time.hh"

#include <algorithm>
#include <cstdint>

namespace trunkline::nic::reliable {

/// How long a peer may sleep, or hold packets in its queue, with nothing wrong on the path.
inline constexpr Duration host_delay_max = std::chrono::milliseconds(4);

/// The round-trip time, estimated as in RFC 9002, section 5.
class Rtt {
public:
    /// `ack_delay` is the part of the sample for which the peer says it held its answer.
    void add_sample(Time now, Duration sample, Duration ack_delay);

    /// Makes the next sample replace all that is known.
    void restart() { sample_count_ = 0; }

    std::uint64_t sample_count() const { return sample_count_; }
    Time sampled_at() const { return sampled_at_; }
    Duration latest() const { return latest_; }
    Duration smoothed() const { return smoothed_; }

    /// Over the last 5 to 10 seconds in which there were samples.
    Duration min() const { return std::min(min_of_period_, min_of_last_period_); }

    Duration min_ever() const { return min_ever_; }

    /// The minimum without the hosts' own queues. Under steady load even min() includes them, and a
    /// window sized from it would lengthen them, and so grow without end.
    Duration of_path() const { return std::max(min_ever_, min() - host_delay_max); }

    Duration probe_timeout() const;

    /// The probe timeout, doubled for each unanswered attempt, up to a limit.
    Duration backed_off(unsigned attempts) const;

private:
    /// Until the first sample only tiny packets are sent, so a low guess costs little, and a lost
    /// first packet is soon repeated.
    static constexpr Duration guess = std::chrono::milliseconds(10);

    Duration latest_ = guess;
    Duration smoothed_ = guess;
    Duration variation_ = guess / 2;
    Duration min_ever_ = guess;
    Duration min_of_period_ = guess;
    Duration min_of_last_period_ = guess;
    Time period_start_;
    Time sampled_at_;
    std::uint64_t sample_count_ = 0;
};

} // namespace trunkline::nic::reliable
