#include "nic/reliable/loss_detector.hh"

namespace trunkline::nic::reliable {
namespace {

constexpr std::uint64_t overtakers_max = 3;
constexpr Duration allowance_min = std::chrono::microseconds(250);
constexpr unsigned congestions_per_shrink = 16;
constexpr int persistent_probe_timeouts = 3;

Duration expected_rtt(const Rtt& rtt) {
    return std::max(rtt.smoothed(), rtt.latest());
}

} // namespace

Time LossDetector::lost_at(std::uint64_t number, const SentPacket& packet, const Rtt& rtt) const {
    if (number >= acknowledged_end_) {
        return never;
    }
    if (!path_reorders_ && number + overtakers_max < acknowledged_end_) {
        return packet.sent_at;
    }
    const Duration expected = expected_rtt(rtt);
    return packet.sent_at + expected + std::max({expected / 8, allowance_, allowance_min});
}

bool LossDetector::handle_lost(std::uint64_t number, const SentPacket& packet, const Rtt& rtt) {
    if (number != lost_run_end_) {
        lost_run_start_ = never;
    }
    lost_run_end_ = number + 1;
    if (packet.data_bytes == 0) {
        return false;
    }
    lost_run_start_ = std::min(lost_run_start_, packet.sent_at);
    return packet.sent_at - lost_run_start_ > persistent_probe_timeouts * rtt.probe_timeout();
}

void LossDetector::handle_congestion() {
    if (++congestions_since_reordering_ % congestions_per_shrink == 0) {
        allowance_ /= 2;
        path_reorders_ = path_reorders_ && allowance_ >= allowance_min;
    }
}

void LossDetector::handle_reordered(Time now, const SentPacket& packet, const Rtt& rtt) {
    path_reorders_ = true;
    congestions_since_reordering_ = 0;
    if (packet.state == SentPacket::State::lost) {
        const Duration lateness = now - packet.sent_at - rtt.smoothed();
        allowance_ = std::min(std::max(allowance_, lateness * 5 / 4),
                              std::max(rtt.smoothed(), host_delay_max));
    }
}

} // namespace trunkline::nic::reliable
