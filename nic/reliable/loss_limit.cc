#include "nic/reliable/loss_limit.hh"

#include <cmath>
#include <utility>

namespace trunkline::nic::reliable {
namespace {

/// As CUBIC's, so that neither pushes the other out of a queue.
constexpr double share_kept = 0.7;
/// The other flow also gains from each RTT probe: with 0.7, CUBIC took two thirds of a deep queue.
constexpr double share_kept_if_contested = 0.85;
/// With fewer, a loss often waits for a timer. Only the model takes a window lower.
constexpr double limit_packets_min = 6;
/// For a loss that may be chance. Enough that the next one is noticed without a timer.
constexpr double doubtful_cut_packets_min = 8;
/// Of the RTT. A probe for rate queues more, but not for a whole round.
constexpr double full_queue_share = 1.0 / 8;
/// A policer drops without queueing. Chance rarely takes a fifth of a round, and this many packets.
constexpr std::size_t heavy_loss_packets_min = 8;

constexpr double growth_packets_min = 0.5; // Per round, as Reno's with that cut.
/// Packets per second, times the root of the limit: what held an even share beside CUBIC.
constexpr double growth_pace = 1.6;
/// While the queue stays this empty, growth doubles each round, from and up to these shares.
constexpr double empty_queue_share = 1.0 / 16;
constexpr double spare_share_min = 1.0 / 4096;
constexpr double spare_share_max = 0.25;

} // namespace

bool LossLimit::handle_round(const PathModel& path, std::uint64_t next_number) {
    const Round& round = path.last_round();
    const auto packet = static_cast<double>(path.packet_bytes());
    const auto in_flight = static_cast<double>(round.bytes_in_flight_max);
    const std::size_t lost = std::exchange(bytes_lost_, 0);
    const bool is_heavy =
        lost >= heavy_loss_packets_min * path.packet_bytes() && 4 * lost > round.bytes_delivered;
    const bool is_congested = is_heavy || (lost > 0 && path.has_queue(full_queue_share));

    // A switch's queue may be too brief to show in a short path's RTT, so there any loss cuts.
    if (is_congested || (lost > 0 && path.is_short())) {
        const double in_use = std::min(bytes_, std::max(in_flight, path.bdp_bytes()));
        const double kept = path.is_contested() ? share_kept_if_contested : share_kept;
        const double floor = packet * (is_congested ? limit_packets_min : doubtful_cut_packets_min);
        bytes_ = std::max(kept * in_use, std::min(floor, bytes_));
        cut_end_ = next_number;
        spare_share_ = 0;
        return true;
    }
    // A limit that is not reached has not been tested.
    if (2 * in_flight >= bytes_) {
        grow(path);
    }
    return false;
}

void LossLimit::grow(const PathModel& path) {
    spare_share_ = path.has_queue(empty_queue_share)
                       ? 0
                       : std::clamp(2 * spare_share_, spare_share_min, spare_share_max);
    const auto packet = static_cast<double>(path.packet_bytes());
    const double packets = bytes_ / packet;
    const Seconds round_time = path.last_round().rtt_min;
    bytes_ += packet * std::max({growth_packets_min, spare_share_ * packets,
                                 growth_pace * std::sqrt(packets) * round_time.count()});
}

} // namespace trunkline::nic::reliable
