#include "nic/reliable/receive_window.hh"

#include <algorithm>

namespace trunkline::nic::reliable {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t bytes_initial = 256 * kib;
/// Over less, one burst would pass for the rate.
constexpr Duration period_min = 1ms;

} // namespace

ReceiveWindow::ReceiveWindow(std::size_t bytes_max)
    : bytes_max_(bytes_max), bytes_(std::min(bytes_initial, bytes_max)) {}

void ReceiveWindow::tune(Time now, std::uint64_t offset_highest, Duration path_rtt) {
    const Duration period = now - period_start_;
    if (period < std::max(path_rtt, period_min)) {
        return;
    }
    const auto arrived = static_cast<double>(offset_highest - period_offset_);
    bytes_per_s_peak_ = std::max(bytes_per_s_peak_, arrived / Seconds(period).count());
    period_start_ = now;
    period_offset_ = offset_highest;

    // Two round trips let the rate double. On a long path, slow start doubles it once more before
    // the peer hears of the limit; on a short one that lag costs next to nothing.
    const Seconds covered = (path_rtt < period_min ? 2 : 4) * path_rtt;
    const auto needed = static_cast<std::size_t>(bytes_per_s_peak_ * covered.count());
    bytes_ = std::min(std::max(needed, bytes_initial), bytes_max_);
}

std::uint64_t ReceiveWindow::advertise(std::uint64_t offset_read) {
    limit_ = std::max(limit_, offset_read + bytes_);
    return limit_;
}

} // namespace trunkline::nic::reliable
