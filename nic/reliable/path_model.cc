#include "nic/reliable/path_model.hh"

#include <utility>

namespace trunkline::nic::reliable {
namespace {

/// Over longer, lanes that take turns at a bottleneck would each count their turn as a burst, and
/// widen their windows by it.
constexpr Duration ack_burst_span = std::chrono::microseconds(250);
/// Well above the two or three that a flow which joins the queue can take away.
constexpr double overestimate_factor = 4;

} // namespace

bool PathModel::handle_delivery(Time now, const Delivery& delivery, std::uint64_t next_number,
                                const Rtt& rtt) {
    if (now >= ack_burst_end_) {
        ack_burst_end_ = now + ack_burst_span;
        ack_burst_bytes_ = 0;
    }
    ack_burst_bytes_ += delivery.bytes;
    peaks_.ack_burst_bytes = std::max(peaks_.ack_burst_bytes, ack_burst_bytes_);
    peaks_.bytes_per_s = std::max(peaks_.bytes_per_s, delivery.bytes_per_s);
    update_rtt(rtt);

    round_.bytes_per_s = std::max(round_.bytes_per_s, delivery.bytes_per_s);
    round_.rtt_min = std::min(round_.rtt_min, rtt.latest());
    round_.bytes_delivered += delivery.bytes;
    round_.bytes_in_flight_max =
        std::max(round_.bytes_in_flight_max, delivery.bytes_in_flight + delivery.bytes);
    if (delivery.number_end <= round_end_) {
        return false;
    }
    round_end_ = next_number;
    round_.is_app_limited = delivery.is_app_limited;
    drop_overestimate();
    last_round_ = std::exchange(round_, {});
    return true;
}

/// Leaves out the queues that even an RTT probe meets, since a window sized from them would
/// lengthen them: the hosts' own, and on a thin link the probe's own packets.
void PathModel::update_rtt(const Rtt& rtt) {
    rtt_probed_ = std::min(rtt_probed_, rtt.latest());
    const Duration recent = std::max(rtt.min(), rtt_probed_);
    const bool is_own_queue =
        bytes_in(recent) < (rtt_probe_packets_min + 0.5) * static_cast<double>(packet_bytes_);
    // A window of two such RTTs must cover the real one, or it would shrink with every round.
    const Duration in_hosts = std::min(host_delay_max, recent / 2);
    rtt_ = is_own_queue ? rtt.min_ever() : std::max(rtt.min_ever(), recent - in_hosts);
    is_contested_ = rtt_ > 2 * rtt.min_ever();
}

/// A token bucket lets a burst through at line rate. Left to age, that sample would hold a long
/// queue for twenty round trips, each as long as the queue.
void PathModel::drop_overestimate() {
    const auto is_far_slower = [&](const Round& round) {
        return !round.is_app_limited && round.bytes_delivered > 0 &&
               round.rtt_min > 2 * rtt_ + host_delay_max &&
               overestimate_factor * round.bytes_per_s < bytes_per_s();
    };
    // A host that was descheduled spoils only one round.
    if (is_far_slower(round_) && is_far_slower(last_round_)) {
        old_peaks_ = {};
        peaks_ = {std::max(round_.bytes_per_s, last_round_.bytes_per_s), ack_burst_bytes_};
    }
}

void PathModel::age() {
    old_peaks_ = std::exchange(peaks_, {});
}

bool PathModel::has_queue(double share) const {
    // On a thin link, a full packet takes far longer than the ping that set the minimum.
    return bytes_in(last_round_.rtt_min - (1 + share) * rtt_) > static_cast<double>(packet_bytes_);
}

} // namespace trunkline::nic::reliable
