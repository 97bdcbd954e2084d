#include "dataplane/flow/flow_sender.hh"

namespace trunkline::dataplane {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t waiting_charge_max = 256 * kib;
constexpr std::size_t waiting_bundles_max = 16;
constexpr Duration probe_delay_min = 40ms;
constexpr Duration probe_delay_max = 1s;

bool covers(const wire::AckFields& ack, std::uint64_t sequence) {
    const std::uint64_t offset = sequence - ack.next;
    const auto& last = ack.ranges.back();
    // With every range in use, the destination may have more than it could tell.
    if (last.count > 0 && offset >= last.offset) {
        return true;
    }
    return std::ranges::any_of(ack.ranges, [&](const wire::AckFields::Range& range) {
        return offset - range.offset < range.count;
    });
}

} // namespace

// Numbers start from the clock. If this gateway ever forgets a flow that the destination remembers,
// the new one starts above the old, and is not taken for duplicates.
FlowSender::FlowSender(Time now, std::pmr::memory_resource* memory)
    : held_(memory), next_sequence_(now.time_since_epoch() / 1ns + 1),
      first_unsent_(next_sequence_), next_transmission_(next_sequence_),
      offset_limit_(wire::credit_initial) {}

FlowSender::Held& FlowSender::append(wire::Slice payload, std::uint64_t ordinal) {
    const auto charge = static_cast<std::uint32_t>(wire::charge_for(payload.bytes.size()));
    const std::uint32_t memory = payload.buffer ? payload.buffer->capacity : 0;
    held_.push_back({.payload = std::move(payload),
                     .sequence = next_sequence_++,
                     .offset = next_offset_,
                     .first_frame = next_frame_,
                     .ordinal = ordinal,
                     .need = charge,
                     .memory_bytes = memory});
    next_offset_ += charge;
    memory_bytes_ += memory;
    has_untold_gap_ = false;
    if (cursor_ == held_.end()) {
        --cursor_;
    }
    return held_.back();
}

void FlowSender::push(const Batch& batch, Mark mark, Time now) {
    if (held_.empty() && now - last_sent_ > credit_lifetime) {
        offset_limit_ = next_offset_ + wire::credit_initial;
    }
    Held& first = append(wire::Slice::whole(batch.buffer), mark.ordinal);
    for (wire::Buffer* part = batch.buffer->next.get(); part != nullptr; part = part->next.get()) {
        held_.back().flags |= wire::BundlePrefix::frame_ends_later;
        Held& held = append(wire::Slice::whole(part), mark.ordinal);
        held.flags = wire::BundlePrefix::frame_began_earlier;
        first.need += held.need;
    }
    held_.back().frames = batch.frames;
    next_frame_ += batch.frames;
    newest_seal_ = std::max(newest_seal_, mark.sealed_at);
}

void FlowSender::skip(std::uint32_t frames) {
    next_frame_ += frames;
    has_untold_gap_ = true;
}

void FlowSender::pop_front() {
    if (cursor_ == held_.begin()) {
        ++cursor_;
    }
    memory_bytes_ -= held_.front().memory_bytes;
    held_.pop_front();
}

std::uint64_t FlowSender::abandon() {
    std::uint64_t frames = 0;
    while (!held_.empty()) {
        frames += held_.front().frames;
        pop_front();
    }
    first_unsent_ = next_sequence_;
    has_untold_gap_ |= frames > 0;
    return frames;
}

void FlowSender::on_path_change() {
    for (Held& held : held_) {
        held.transmission = 0;
    }
    cursor_ = held_.begin();
    need_told_for_ = 0;
    probes_since_progress_ = 0;
    timed_transmission_ = 0;
}

bool FlowSender::on_ack(const wire::AckFields& ack, Time now) {
    if (ack.next > next_sequence_ || ack.transmission >= next_transmission_) {
        return false;
    }
    const std::uint64_t oldest = held_.empty() ? next_sequence_ : held_.front().sequence;
    if (ack.next < oldest || (ack.next == oldest && ack.serial <= last_ack_serial_)) {
        return true;
    }
    last_ack_serial_ = ack.serial;
    if (ack.next > oldest) {
        probes_since_progress_ = 0;
    }
    while (!held_.empty() && held_.front().sequence < ack.next) {
        pop_front();
    }
    first_unsent_ = std::max(first_unsent_, ack.next);
    offset_limit_ = (held_.empty() ? next_offset_ : held_.front().offset) + ack.credit;

    if (timed_transmission_ != 0 && ack.transmission >= timed_transmission_) {
        const Duration sample = now - timed_since_;
        round_trip_ = round_trip_ == 0ns ? sample : (7 * round_trip_ + sample) / 8;
        timed_transmission_ = 0;
    }
    find_losses(ack);
    return true;
}

void FlowSender::find_losses(const wire::AckFields& ack) {
    for (Held& held : held_) {
        // First sends are in order, so the search ends at the first that may be on its way.
        if (held.sends == 0 || (held.sends == 1 && held.transmission > ack.transmission)) {
            break;
        }
        if (held.transmission != 0 && held.transmission <= ack.transmission &&
            !covers(ack, held.sequence)) {
            held.transmission = 0;
            cursor_ = held_.begin();
        }
    }
}

bool FlowSender::is_backed_up() const {
    return cursor_ != held_.end() && (next_offset_ - cursor_->offset >= waiting_charge_max ||
                                      next_sequence_ - first_unsent_ >= waiting_bundles_max);
}

Duration FlowSender::probe_delay() const {
    const Duration first = std::max(2 * round_trip_, probe_delay_min);
    return std::max(first, std::min(first * (1U << probes_since_progress_), probe_delay_max));
}

wire::DataFields FlowSender::fields_for(const Held& held) const {
    const std::uint64_t charge = next_offset_ - held_.front().offset;
    return {.sequence = held.sequence,
            .oldest = held_.front().sequence,
            .first_frame = held.first_frame,
            .transmission = next_transmission_,
            .held = static_cast<std::uint32_t>(std::min<std::uint64_t>(charge, UINT32_MAX)),
            .need = held.need};
}

std::optional<FlowSender::Departure> FlowSender::peek(Time now) {
    if (has_untold_gap_ && held_.empty()) {
        append({}, 0);
    }
    if (held_.empty()) {
        return std::nullopt;
    }
    while (cursor_ != held_.end() && cursor_->transmission != 0) {
        ++cursor_;
    }
    if (cursor_ != held_.end() && cursor_->offset + cursor_->need <= offset_limit_) {
        return Departure{wire::BundleKind::data, cursor_->flags, fields_for(*cursor_),
                         cursor_->payload, cursor_->sends > 0};
    }
    // With nothing on its way, no acknowledgement will bring credit unless we ask.
    const bool must_ask = cursor_ == held_.begin() && need_told_for_ != cursor_->sequence;
    if (must_ask || now - last_sent_ >= probe_delay()) {
        return Departure{.kind = wire::BundleKind::probe, .fields = fields_for(held_.front())};
    }
    return std::nullopt;
}

void FlowSender::commit(const Departure& departure, Time now) {
    if (departure.kind == wire::BundleKind::probe) {
        need_told_for_ = departure.fields.sequence;
        probes_since_progress_ = std::min(probes_since_progress_ + 1, 5U);
    } else {
        cursor_->transmission = next_transmission_;
        cursor_->sends = departure.is_resend ? 2 : 1;
        first_unsent_ = std::max(first_unsent_, cursor_->sequence + 1);
        ++cursor_;
    }
    if (timed_transmission_ == 0) {
        timed_transmission_ = next_transmission_;
        timed_since_ = now;
    }
    ++next_transmission_;
    last_sent_ = now;
}

} // namespace trunkline::dataplane
