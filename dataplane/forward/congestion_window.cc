#include "dataplane/forward/congestion_window.hh"

#include <algorithm>
#include <utility>

namespace trunkline::dataplane {
namespace {

/// The smallest window, and what each round adds. Adding the same for all makes shares even out.
constexpr std::size_t step = 8 * kib;
constexpr double gain = 0.25;

/// After this many rounds with no mark there is room to spare, and growth turns proportional.
constexpr unsigned clear_rounds_before_haste = 8;

} // namespace

void CongestionWindow::on_ack(const Feedback& feedback, std::uint64_t seen, std::uint64_t next) {
    if (is_starting_ && (feedback.marks > 0 || feedback.has_loss)) {
        is_starting_ = false;
        is_recovering_ = true;
        window_ = std::max(window_ / 2, step);
        round_ends_at_ = next;
    } else if (is_starting_ && was_limit_) {
        window_ += feedback.charge;
    }
    round_.bundles += feedback.bundles;
    round_.marks += feedback.marks;
    round_.has_loss |= feedback.has_loss;
    if (seen >= round_ends_at_) {
        end_round();
        round_ = {};
        round_ends_at_ = next;
        was_limit_ = false;
    }
}

void CongestionWindow::end_round() {
    if (is_starting_ || std::exchange(is_recovering_, false)) {
        return;
    }
    const double share =
        std::min(1.0, round_.marks / std::max(1.0, static_cast<double>(round_.bundles)));
    marked_share_ += gain * (share - marked_share_);
    if (round_.has_loss) {
        window_ /= 2;
        is_recovering_ = true;
    } else if (round_.marks > 0) {
        window_ -= static_cast<std::size_t>(static_cast<double>(window_) * marked_share_ / 2);
    }
    clear_rounds_ = round_.has_loss || round_.marks > 0 ? 0 : clear_rounds_ + 1;
    if (was_limit_) {
        window_ +=
            std::max(weight_ * step, clear_rounds_ > clear_rounds_before_haste ? window_ / 8 : 0);
    }
    window_ = std::max(window_, step);
}

} // namespace trunkline::dataplane
