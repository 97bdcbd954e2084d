#include "dataplane/forward/flow_sender.hh"
#include "dataplane/match/interest.hh"

namespace trunkline::dataplane {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t waiting_charge_max = 256 * kib;
constexpr std::size_t waiting_bundles_max = 16;
constexpr Duration probe_delay_min = 40ms;
constexpr Duration probe_delay_max = 1s;
constexpr Duration reordering_max = 1s;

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
      offset_limit_(wire::credit_initial), untold_(memory) {}

FlowSender::Held& FlowSender::append(Slice payload, BatchInfo info, Time now) {
    const auto charge = static_cast<std::uint32_t>(wire::charge_for(payload.bytes.size()));
    const std::uint32_t memory = payload.buffer ? payload.buffer->capacity : 0;
    held_.push_back({.payload = std::move(payload),
                     .sequence = next_sequence_++,
                     .offset = next_offset_,
                     .first_frame = next_frame_,

                     .need = charge,
                     .memory_bytes = memory,
                     .losses = Losses(held_.get_allocator().resource()),
                     .interests_version = info.interests_version,
                     .stream = info.stream,
                     .position = info.position,
                     .keeping = info.keeping,
                     .policy = info.policy,
                     .since = now});
    inessentials_ += info.policy != DropPolicy::essential ? 1 : 0;
    next_offset_ += charge;
    memory_bytes_ += memory;
    is_finishing_ = false;
    if (cursor_ == held_.end()) {
        --cursor_;
    }
    return held_.back();
}

void FlowSender::push(const Batch& batch, BatchInfo info, Time now) {
    if (held_.empty() && now - last_sent_ > credit_lifetime) {
        offset_limit_ = next_offset_ + wire::credit_initial;
    }
    tell_losses(now);
    Held& first = append(Slice::whole(batch.buffer), info, now);
    if (batch.frames == 1 && batch.is_traced) {
        first.flags = wire::BundlePrefix::traced;
    }
    for (Buffer* part = batch.buffer->next.get(); part != nullptr; part = part->next.get()) {
        held_.back().flags |= wire::BundlePrefix::frame_ends_later;
        Held& held = append(Slice::whole(part), info, now);
        held.flags = wire::BundlePrefix::frame_began_earlier;
        held.topic = wire::digests_of(batch.first().topic());
        first.need += held.need;
    }
    held_.back().frames = batch.frames;
    next_frame_ += batch.frames;
}

void FlowSender::skip(const Losses& losses) {
    next_frame_ += losses.frames;
    untold_.add(losses);
    is_finishing_ &= losses.frames == 0;
}

void FlowSender::tell_losses(Time now) {
    if (has_untold_losses()) {
        append({}, {0, now, DropPolicy::expendable, untold_.interests_version}, now).losses =
            untold_.take();
    }
}

void FlowSender::finish(Time now) {
    assert(held_.empty() && !has_untold_losses());
    next_frame_ = 0;
    append({}, {0, now, DropPolicy::expendable}, now).is_last = true;
    is_finishing_ = true;
}

void FlowSender::pop_front() {
    assert(held_.front().sequence + held_.size() == next_sequence_); // None is missing.
    inessentials_ -= held_.front().policy != DropPolicy::essential ? 1 : 0;
    if (cursor_ == held_.begin()) {
        ++cursor_;
    }
    memory_bytes_ -= held_.front().memory_bytes;
    held_.pop_front();
}

// There is no time to match them all again, so they concern whoever subscribes to their topics.
void FlowSender::blame_topics(const Held& held) {
    if (held.frames > 0 && !held.topic.empty()) {
        untold_.blame(held.topic, 1, wire::GapCause::shed);
    } else if (held.frames > 0) {
        Batch{.buffer = held.payload.buffer, .has_one_topic = false}.for_each_span(
            [this](const Batch::Span& span) {
                untold_.blame(wire::digests_of(span.topic), span.frames, wire::GapCause::shed);
            });
    }
    untold_.frames += held.frames;
    untold_.interests_version = std::max(untold_.interests_version, held.interests_version);
}

std::uint64_t FlowSender::abandon(bool are_kept) {
    const bool owes_last = !held_.empty() && held_.front().is_last;
    std::uint64_t frames = 0;
    while (!held_.empty()) {
        if (are_kept && held_.front().policy != DropPolicy::expendable) {
            untold_.frames += held_.front().frames;
        } else {
            frames += held_.front().frames;
            blame_topics(held_.front());
        }
        untold_.add(held_.front().losses);
        pop_front();
    }
    in_flight_ = 0;
    unanswered_since_ = are_kept ? unanswered_since_ : never;
    first_unsent_ = next_sequence_;
    // Without it, the destination would measure the next gap against the count from before.
    if (owes_last) {
        Held& last = append({}, {0, last_sent_, DropPolicy::expendable}, last_sent_);
        last.first_frame = 0;
        last.is_last = true;
    }
    return frames;
}

void FlowSender::on_path_change(bool has_relays, std::size_t weight) {
    for (Held& held : held_) {
        held.transmission = 0;
        held.is_in_flight = false;
    }
    in_flight_ = 0;
    window_ = has_relays ? std::optional(CongestionWindow(weight)) : std::nullopt;
    may_reorder_ = false;
    cursor_ = held_.begin();
    need_told_for_ = 0;
    probes_since_progress_ = 0;
    timed_transmission_ = 0;
}

void FlowSender::land(Held& held, CongestionWindow::Feedback& feedback) {
    if (std::exchange(held.is_in_flight, false)) {
        const std::size_t charge = wire::charge_for(held.payload.bytes.size());
        assert(charge <= in_flight_);
        in_flight_ -= charge;
        feedback.charge += charge;
        ++feedback.bundles;
    }
}

FlowSender::Verdict FlowSender::on_ack(const wire::AckFields& ack, Time now) {
    if (ack.next > next_sequence_ || ack.transmission >= next_transmission_) {
        return Verdict::implausible;
    }
    unanswered_since_ = never;
    const std::uint64_t oldest = this->oldest();
    if (ack.next < oldest || (ack.next == oldest && ack.serial <= last_ack_serial_)) {
        return Verdict::taken;
    }
    last_ack_serial_ = ack.serial;
    if (ack.next > oldest) {
        probes_since_progress_ = 0;
    }
    CongestionWindow::Feedback feedback{.marks = ack.marks - std::exchange(marks_, ack.marks)};
    while (!held_.empty() && held_.front().sequence < ack.next) {
        land(held_.front(), feedback);
        pop_front();
    }
    first_unsent_ = std::max(first_unsent_, ack.next);
    assert(!held_.empty() || (in_flight_ == 0 && memory_bytes_ == 0 && inessentials_ == 0));
    offset_limit_ = (held_.empty() ? next_offset_ : held_.front().offset) + ack.credit;

    if (timed_transmission_ != 0 && ack.transmission >= timed_transmission_) {
        const Duration sample = now - timed_since_;
        round_trip_ = round_trip_ == 0ns ? sample : (7 * round_trip_ + sample) / 8;
        timed_transmission_ = 0;
    }
    find_losses(ack, now, feedback);
    sizer_.on_delivered(feedback.charge, !held_.empty(), now);
    if (window_) {
        window_->on_ack(feedback, ack.transmission, next_transmission_);
    }
    return ack.discards > std::exchange(discards_, ack.discards) ? Verdict::frames_discarded
                                                                 : Verdict::taken;
}

void FlowSender::find_losses(const wire::AckFields& ack, Time now,
                             CongestionWindow::Feedback& feedback) {
    const Time sent_before = may_reorder_ ? now - reordering_max - 4 * round_trip_ : now;
    for (Held& held : held_) {
        // First sends are in order, so the search ends at the first that may be on its way.
        if (held.sends == 0 || (held.sends == 1 && held.transmission > ack.transmission)) {
            break;
        }
        if (held.transmission == 0 || held.transmission > ack.transmission) {
            continue;
        }
        if (covers(ack, held.sequence)) {
            land(held, feedback);
        } else if (held.since <= sent_before) {
            land(held, feedback);
            feedback.has_loss = true;
            held.transmission = 0;
            cursor_ = held_.begin();
        }
    }
}

std::optional<DropPolicy> FlowSender::unsent_policy_of(const std::byte* payload) const {
    for (auto held = held_.rbegin(); held != held_.rend() && held->sends == 0; ++held) {
        if (held->payload.bytes.data() == payload) {
            return held->policy;
        }
    }
    return std::nullopt;
}

bool FlowSender::is_backed_up() const {
    return cursor_ != held_.end() &&
           (next_offset_ - cursor_->offset >= std::min(waiting_charge_max, sizer_.bytes()) ||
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
            .need = held.need,
            .interests_version = held.interests_version,
            .frames_lost = held.losses.frames,
            .is_last = held.is_last,
            .keeping = held.keeping,
            .stream = held.stream,
            .position = held.position};
}

std::optional<FlowSender::Departure> FlowSender::peek(Time now) {
    if (held_.empty()) {
        tell_losses(now);
    }
    if (held_.empty()) {
        const wire::DataFields fields{.sequence = next_sequence_,
                                      .oldest = next_sequence_,
                                      .transmission = next_transmission_};
        return awaits_sync_ && now - last_sent_ >= probe_delay()
                   ? std::optional(Departure{.kind = wire::BundleKind::probe, .fields = fields})
                   : std::nullopt;
    }
    while (cursor_ != held_.end() && cursor_->transmission != 0) {
        ++cursor_;
    }
    if (cursor_ != held_.end() && cursor_->offset + cursor_->need <= offset_limit_ &&
        (!window_ || window_->allows(in_flight_))) {
        return Departure{wire::BundleKind::data, cursor_->flags,     fields_for(*cursor_),
                         cursor_->payload,       cursor_->sends > 0, cursor_->since,
                         cursor_->losses.bytes()};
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
        assert(cursor_ != held_.end() && cursor_->sequence == departure.fields.sequence);
        assert(!cursor_->is_in_flight && cursor_->offset + cursor_->need <= offset_limit_);
        cursor_->transmission = next_transmission_;
        cursor_->since = now;
        cursor_->is_in_flight = true;
        in_flight_ += wire::charge_for(cursor_->payload.bytes.size());
        cursor_->sends = departure.is_resend ? 2 : 1;
        first_unsent_ = std::max(first_unsent_, cursor_->sequence + 1);
        assert(in_flight_ <= next_offset_ - held_.front().offset);
        ++cursor_;
    }
    // A sample that included the wait for a probe would lengthen the next wait, without end.
    if (timed_transmission_ == 0 || departure.kind == wire::BundleKind::probe) {
        timed_transmission_ = next_transmission_;
        timed_since_ = now;
    }
    ++next_transmission_;
    last_sent_ = now;
    unanswered_since_ = std::min(unanswered_since_, now);
}

} // namespace trunkline::dataplane
