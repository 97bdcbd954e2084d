#include "nic/reliable/hystart.hh"

#include <algorithm>
#include <utility>

namespace trunkline::nic::reliable {
namespace {

constexpr unsigned round_samples_min = 8;
constexpr Duration rise_min = std::chrono::milliseconds(4);
constexpr Duration rise_max = std::chrono::milliseconds(16);

} // namespace

void Hystart::add_sample(Duration rtt, std::uint64_t number, std::uint64_t next_number) {
    if (number >= round_end_) {
        round_end_ = next_number;
        round_samples_ = 0;
        last_round_min_ = std::exchange(round_min_, unknown);
        conservative_rounds_ += is_conservative() ? 1 : 0;
    }
    round_min_ = std::min(round_min_, rtt);
    if (++round_samples_ < round_samples_min || last_round_min_ == unknown) {
        return;
    }
    if (!is_conservative()) {
        if (round_min_ >= last_round_min_ + std::clamp(last_round_min_ / 8, rise_min, rise_max)) {
            conservative_baseline_ = round_min_;
        }
    } else if (round_min_ < conservative_baseline_) {
        // The rise was jitter, not a queue.
        conservative_baseline_ = unknown;
        conservative_rounds_ = 0;
    }
}

} // namespace trunkline::nic::reliable
