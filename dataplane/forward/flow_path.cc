#include "dataplane/forward/flow_path.hh"

#include <cassert>
#include <utility>

namespace trunkline::dataplane {
namespace {

constexpr Duration probe_delay_min = std::chrono::milliseconds(40);
constexpr Duration probe_delay_max = std::chrono::seconds(1);

} // namespace

void FlowPath::restart(const Shape& shape, std::uint64_t next) {
    write_off();
    shape_ = shape;
    window_ = shape.has_relays ? std::optional(CongestionWindow(shape.weight)) : std::nullopt;
    seen_ = last_transmission_ = next - 1;
    answered_at_ = {};
    probes_since_progress_ = 0;
    measured_ = {};
    timed_transmission_ = 0;
}

void FlowPath::write_off() {
    in_flight_ = 0;
    stragglers_.clear();
    asked_at_ = never;
}

bool FlowPath::is_probe_due(Time now) const {
    const Duration first = std::max(2 * round_trip(), probe_delay_min);
    return now - last_sent_ >=
           std::max(first, std::min(first * (1U << probes_since_progress_), probe_delay_max));
}

void FlowPath::on_bundle(Sending& sending, std::size_t charge, std::uint64_t transmission,
                         Time now) {
    assert(!sending.is_in_flight);
    sending = {transmission, now, true, static_cast<std::uint8_t>(sending.count > 0 ? 2 : 1)};
    in_flight_ += charge;
    on_sent(transmission, now);
}

void FlowPath::on_probe(std::uint64_t transmission, Time now) {
    probes_since_progress_ = std::min(probes_since_progress_ + 1, 5U);
    // A sample that included the wait for a probe would lengthen the next wait, without end.
    timed_transmission_ = 0;
    on_sent(transmission, now);
}

void FlowPath::on_sent(std::uint64_t transmission, Time now) {
    if (timed_transmission_ == 0) {
        timed_transmission_ = transmission;
        timed_since_ = now;
    }
    last_transmission_ = transmission;
    last_sent_ = now;
    asked_at_ = std::min(asked_at_, now);
}

void FlowPath::begin_ack(const wire::AckFields& ack, Time now) {
    feedback_ = {.marks = ack.marks - std::exchange(marks_, ack.marks)};
    // News of credit alone shows only that the way back works.
    if (ack.transmission > seen_) {
        seen_ = ack.transmission;
        answered_at_ = now;
        asked_at_ = has_unanswered() ? now : never;
    }
    if (timed_transmission_ != 0 && seen_ >= timed_transmission_) {
        const Duration sample = now - timed_since_;
        measured_ = measured_ == Duration{} ? sample : (7 * measured_ + sample) / 8;
        timed_transmission_ = 0;
    }
    for (; !stragglers_.empty() && stragglers_.front().transmission <= seen_;
         stragglers_.pop_front()) {
        count_landed(stragglers_.front().charge);
    }
}

void FlowPath::count_landed(std::size_t charge) {
    assert(charge <= in_flight_);
    in_flight_ -= charge;
    feedback_.charge += charge;
    ++feedback_.bundles;
}

void FlowPath::land(Sending& sending, std::size_t charge) {
    if (std::exchange(sending.is_in_flight, false)) {
        count_landed(charge);
    }
}

void FlowPath::lose(Sending& sending, std::size_t charge) {
    land(sending, charge);
    sending.transmission = 0;
    feedback_.has_loss = true;
}

void FlowPath::end_ack(std::uint64_t next_transmission) {
    if (window_) {
        window_->on_ack(feedback_, seen_, next_transmission);
    }
}

// Otherwise the quicker path's acknowledgements would let a flow flood the slower one's relays.
void FlowPath::release(Sending& sending, std::size_t charge) {
    if (sending.is_in_flight && sending.transmission > seen_ && window_) {
        stragglers_.push_back({sending.transmission, charge});
    } else {
        land(sending, charge);
    }
}

void FlowPath::on_progress(bool is_last) {
    probes_since_progress_ = 0;
    asked_at_ = is_last && !has_unanswered() ? never : asked_at_;
}

} // namespace trunkline::dataplane
