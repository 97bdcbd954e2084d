#include "tests/unit/reliable/cubic_flow.hh"

#include <cmath>

namespace trunkline::nic::reliable {
namespace {

constexpr double cubic_c = 0.4;
constexpr double cubic_beta = 0.7;

} // namespace

void CubicFlow::run_for(Duration duration) {
    const Time end = network_.now() + duration;
    while (network_.now() < end) {
        while (static_cast<double>(in_flight_.size()) < window_) {
            send();
        }
        // With jitter, or its packets would always come just as the full queue has made room.
        const Duration jitter = network_.random()() % 400 * 1us;
        const Time next = std::max(in_flight_.front().settled_at, network_.now()) + jitter;
        network_.run_for(std::min(next, end) - network_.now());
        for (; !in_flight_.empty() && in_flight_.front().settled_at <= network_.now();
             in_flight_.pop_front()) {
            const Packet& packet = in_flight_.front();
            bytes_delivered_ += packet.is_lost ? 0 : 1432;
            if (cut_at_ && packet.sent_at < *cut_at_) {
                continue;
            }
            if (packet.is_lost) {
                cut();
            } else {
                grow(network_.now() - packet.sent_at);
            }
        }
    }
}

void CubicFlow::send() {
    Link& link = network_.forth;
    const bool is_lost = !link.enqueue(network_.now(), 1472);
    in_flight_.push_back(
        {network_.now(), link.busy_until + link.delay + network_.back.delay, is_lost});
}

void CubicFlow::cut() {
    cut_at_ = network_.now();
    plateau_ = window_ < plateau_ ? window_ * (1 + cubic_beta) / 2 : window_;
    window_ = reno_window_ = std::max(window_ * cubic_beta, 2.0);
    plateau_after_ = Seconds(std::cbrt((plateau_ - window_) / cubic_c));
}

void CubicFlow::grow(Seconds rtt) {
    if (!cut_at_) {
        ++window_;
        return;
    }
    const double distance = (network_.now() - *cut_at_ + rtt - plateau_after_).count();
    const double target =
        std::clamp(plateau_ + cubic_c * std::pow(distance, 3), window_, 1.5 * window_);
    reno_window_ +=
        (reno_window_ < plateau_ ? 3 * (1 - cubic_beta) / (1 + cubic_beta) : 1) / window_;
    window_ = std::max(window_ + (target - window_) / window_, reno_window_);
}

} // namespace trunkline::nic::reliable
