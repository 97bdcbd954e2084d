#include "nic/uring/flight_cap.hh"

#include <algorithm>
#include <cmath>
#include <utility>

namespace trunkline::nic::uring {
namespace {

using namespace std::chrono_literals;

constexpr Duration period = 100ms;
constexpr Duration queue_tolerated = 12ms;
constexpr Duration slack = 3ms;
constexpr double bytes_min = 8 * kib; // Two writes, so that no acknowledgement is delayed.
constexpr double bytes_max = 512 * kib;
/// The kernel counts its own overhead too, and asks for more only when a third is free.
constexpr double buffer_per_byte = 1.4;
constexpr Duration evidence_time = 1s;
constexpr double rate_kept_min = 0.7;
constexpr Duration retry_first = 15s;
constexpr unsigned doublings_max = 5;

} // namespace

double FlightCap::wanted_bytes(const Sample& sample, Duration busy) {
    const Duration target = sample.least_rtt * 5 / 4 + slack;
    const bool is_queued = sample.rtt > target + queue_tolerated;
    if (!bytes_) {
        const bool is_long = is_queued && sample.rtt > sample.least_rtt * 3 / 2;
        queued_for_ = is_long && sample.busy >= free_until_ ? queued_for_ + busy : Duration{};
        free_bytes_per_s_ += (bytes_per_s_ - free_bytes_per_s_) / 2;
        if (queued_for_ < evidence_time) {
            return bytes_max;
        }
        queued_for_ = {};
        return buffer_per_byte * free_bytes_per_s_ * Seconds(target).count();
    }
    const bool is_losing = bytes_per_s_ < rate_kept_min * free_bytes_per_s_;
    queued_for_ = !is_losing ? Duration{} : queued_for_ + (is_queued ? busy : Duration{});
    if (queued_for_ > evidence_time + 4 * sample.rtt) {
        failures_ = std::min(failures_ + 1, doublings_max);
        free_until_ = sample.busy + retry_first * (1U << failures_);
        return bytes_max;
    }
    // The root, since the smoothed round trip lags.
    const double change = std::sqrt(Seconds(target) / Seconds(std::max(sample.rtt, Duration(1))));
    const bool is_empty = sample.rtt < sample.least_rtt * 17 / 16 + slack / 3;
    return static_cast<double>(*bytes_) * (is_empty ? 1.5 : std::clamp(change, 0.5, 1.5));
}

bool FlightCap::on_sample(const Sample& sample) {
    const auto moved = static_cast<double>(sample.bytes_acknowledged - last_.bytes_acknowledged);
    const Duration busy = sample.busy - last_.busy;
    if (busy < std::max(period, sample.rtt) && moved < bytes_max) {
        return false;
    }
    last_ = sample;
    bytes_per_s_ = moved / Seconds(std::max(busy, Duration(1))).count();
    const double wanted = wanted_bytes(sample, busy);
    const auto bytes = static_cast<std::size_t>(std::max(wanted, bytes_min));
    const std::optional<std::size_t> cap = wanted < bytes_max ? std::optional(bytes) : std::nullopt;
    return std::exchange(bytes_, cap) != cap;
}

} // namespace trunkline::nic::uring
