#include "ctrl/link/keepalive.hh"

#include <algorithm>

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

constexpr int pings_per_timeout = 6;
constexpr Duration busy_for = 5s;
constexpr std::uint64_t data_bytes_least = 512;
/// On a thin link a ping may wait long behind data, which is a sign of life itself.
constexpr int timeouts_while_data_comes = 10;

} // namespace

void Keepalive::on_heard(Time now) {
    heard_at_ = now;
    asked_at_ = sent_at_ = never;
}

void Keepalive::on_pong(Time now, Time sent_at) {
    if (sent_at >= Time{} && sent_at <= pinged_at_) {
        round_trip_ = now - sent_at;
    }
}

void Keepalive::on_lanes(const routing::LaneTotals& totals, Time now) {
    used_at_ = totals.flow_bundles != totals_.flow_bundles ? now : used_at_;
    // More than echoes, though it may not yet be a whole bundle.
    const bool has_data = totals.payload_received != totals_.payload_received ||
                          totals.bytes_received > totals_.bytes_received + data_bytes_least ||
                          totals.bytes_sent > totals_.bytes_sent + data_bytes_least;
    data_at_ = has_data ? now : data_at_;
    if (totals.bytes_received != totals_.bytes_received) {
        lanes_heard_at_ = now - data_at_ < busy_for ? now : lanes_heard_at_;
        sent_at_ = never;
    } else if (totals.bundles_sent != totals_.bundles_sent) {
        on_sent(now);
    }
    totals_ = totals;
}

Duration Keepalive::interval(Time now) const {
    const Duration timeout = settings_.timeout;
    const bool is_in_doubt = asked_at_ != never || sent_at_ < now - timeout / 3;
    const Duration own = is_in_doubt                 ? timeout / 3
                         : settings_.is_metered      ? std::max<Duration>(metered_interval, timeout)
                         : now - used_at_ < busy_for ? timeout / pings_per_timeout
                                                     : timeout * 2 / 5;
    return settings_.is_dialler ? own : own * 5 / 4;
}

// The first ping gives each end a round trip to go by.
bool Keepalive::take_ping(Time now) {
    if (pinged_at_ != Time{} && now - std::max(heard_at_, pinged_at_) < interval(now)) {
        return false;
    }
    pinged_at_ = now;
    asked_at_ = std::min(asked_at_, now);
    return true;
}

// A lost packet takes round trips to replace.
bool Keepalive::is_dead(Time now) const {
    const Duration timeout = settings_.timeout;
    const Duration allowed = now - lanes_heard_at_ < timeout
                                 ? timeouts_while_data_comes * timeout
                                 : timeout - timeout / pings_per_timeout +
                                       std::min(8 * round_trip_.value_or(0s), 2 * timeout);
    return asked_at_ < now - allowed;
}

} // namespace trunkline::ctrl
