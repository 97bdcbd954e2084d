#include "dataplane/forward/flow_sender.hh"
#include "dataplane/match/interest.hh"

namespace trunkline::dataplane {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t waiting_charge_max = 256 * kib;
constexpr std::size_t waiting_bundles_max = 16;
constexpr Duration waiting_time_max = 50ms;
/// Of the thinnest link that is provided for.
constexpr Duration time_per_byte_max = 500us;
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
    : held_(memory), paths_{FlowPath(memory), FlowPath(memory), FlowPath(memory)},
      next_sequence_(now.time_since_epoch() / 1ns + 1), first_unsent_(next_sequence_),
      next_transmission_(next_sequence_), offset_limit_(wire::credit_initial), untold_(memory) {
    cursors_.fill(held_.end());
}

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
                     .queued_at = now});
    inessentials_ += info.policy != DropPolicy::essential ? 1 : 0;
    next_offset_ += charge;
    memory_bytes_ += memory;
    is_finishing_ = false;
    for (Cursor& cursor : cursors_) {
        cursor = cursor == held_.end() ? std::prev(cursor) : cursor;
    }
    return held_.back();
}

void FlowSender::push(const Batch& batch, BatchInfo info, Time now) {
    if (held_.empty() && now - paths_[route].last_sent() > credit_lifetime) {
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
    twins_until_ = info.is_twin ? next_sequence_ : twins_until_;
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
    for (Cursor& cursor : cursors_) {
        cursor = cursor == held_.begin() ? std::next(cursor) : cursor;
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
    std::ranges::for_each(paths_, &FlowPath::write_off);
    answer_due_at_ = are_kept ? answer_due_at_ : never;
    first_unsent_ = next_sequence_;
    // Without it, the destination would measure the next gap against the count from before.
    if (owes_last) {
        const Time then = paths_[route].last_sent();
        Held& last = append({}, {0, then, DropPolicy::expendable}, then);
        last.first_frame = 0;
        last.is_last = true;
    }
    return frames;
}

void FlowSender::on_path_change(const FlowPath::Shape& shape, std::size_t path) {
    for (Held& held : held_) {
        held.on[path] = {.count = held.on[path].count};
    }
    paths_[path].restart(shape, next_transmission_);
    cursors_[path] = held_.begin();
    if (path == route) {
        may_reorder_ = false;
        need_told_for_ = 0;
        hedger_ = {};
        transit_ = {};
    } else {
        hedger_.on_new_spare();
    }
}

// A slower path's acknowledgements are always out of date, but still tell of that path.
FlowSender::Verdict FlowSender::on_ack(const wire::AckFields& ack, Time now,
                                       std::uint64_t clock_ms) {
    if (ack.next > next_sequence_ || ack.transmission >= next_transmission_ ||
        ack.path >= wire::paths_max) {
        return Verdict::implausible;
    }
    answer_due_at_ = never;
    FlowPath& path = paths_[ack.path];
    const bool is_answer = ack.transmission > path.seen();
    const bool is_newest =
        ack.next > oldest() || (ack.next == oldest() && ack.serial > last_ack_serial_);
    if (!is_answer && !is_newest) {
        return Verdict::taken;
    }
    if (is_answer && ack.path == route) {
        hedger_.on_route_answer(path, now);
    }
    path.begin_ack(ack, now);
    if (is_newest) {
        take_progress(ack, now, clock_ms);
    }
    find_losses(ack, now);
    path.end_ack(next_transmission_);
    return is_newest && ack.discards > std::exchange(discards_, ack.discards)
               ? Verdict::frames_discarded
               : Verdict::taken;
}

void FlowSender::take_progress(const wire::AckFields& ack, Time now, std::uint64_t clock_ms) {
    last_ack_serial_ = ack.serial;
    std::size_t charge = 0;
    Time queued_at{};
    for (; !held_.empty() && held_.front().sequence < ack.next; pop_front()) {
        Held& held = held_.front();
        for (std::size_t path = 0; path < wire::paths_max; ++path) {
            paths_[path].release(held.on[path], held.charge());
        }
        charge += held.charge();
        queued_at = held.queued_at;
    }
    if (charge > 0) {
        for (FlowPath& path : paths_) {
            path.on_progress(held_.empty());
        }
        hedger_.on_delivered(charge, now);
    }
    if (charge > 0 && clock_ms > 0 && ack.clock_ms > 0) {
        const std::chrono::milliseconds way_back(
            static_cast<std::int32_t>(clock_ms - ack.clock_ms));
        transit_.on_arrival(now - queued_at - way_back, now);
    }
    first_unsent_ = std::max(first_unsent_, ack.next);
    assert(!held_.empty() || (memory_bytes_ == 0 && inessentials_ == 0));
    offset_limit_ = (held_.empty() ? next_offset_ : held_.front().offset) + ack.credit;
    sizer_.on_delivered(charge, !held_.empty(), now);
}

void FlowSender::find_losses(const wire::AckFields& ack, Time now) {
    FlowPath& path = paths_[ack.path];
    const Time sent_before =
        may_reorder_ && ack.path == route ? now - reordering_max - 4 * path.round_trip() : now;
    for (Held& held : held_) {
        FlowPath::Sending& sending = held.on[ack.path];
        if (sending.transmission > path.seen()) {
            path.awaits(sending);
        }
        // First sends are in order, so the search ends at the first that may be on its way.
        if (sending.count == 0 || (sending.count == 1 && sending.transmission > ack.transmission)) {
            break;
        }
        if (sending.transmission == 0 || sending.transmission > ack.transmission) {
            continue;
        }
        if (covers(ack, held.sequence)) {
            path.land(sending, held.charge());
        } else if (sending.left_at <= sent_before) {
            path.lose(sending, held.charge());
            cursors_[ack.path] = held_.begin();
        }
    }
}

std::optional<DropPolicy> FlowSender::unsent_policy_of(const std::byte* payload) const {
    for (auto held = held_.rbegin(); held != held_.rend() && held->on[route].count == 0; ++held) {
        if (held->payload.bytes.data() == payload) {
            return held->policy;
        }
    }
    return std::nullopt;
}

bool FlowSender::is_backed_up(Time now) const {
    return std::ranges::all_of(cursors_, [&](Cursor next) {
        return next != held_.end() &&
               (next_offset_ - next->offset >= std::min(waiting_charge_max, sizer_.bytes()) ||
                next_sequence_ - first_unsent_ >= waiting_bundles_max ||
                (inessentials_ > 0 && now - next->queued_at > waiting_time_max));
    });
}

FlowSender::Departure FlowSender::departure_of(const Held& held, std::size_t path) const {
    const std::uint64_t charge = next_offset_ - held_.front().offset;
    const wire::DataFields fields{
        .sequence = held.sequence,
        .oldest = held_.front().sequence,
        .first_frame = held.first_frame,
        .transmission = next_transmission_,
        .held = static_cast<std::uint32_t>(std::min<std::uint64_t>(charge, UINT32_MAX)),
        .need = held.need,
        .interests_version = held.interests_version,
        .frames_lost = held.losses.frames,
        .is_last = held.is_last,
        .keeping = held.keeping,
        .path = static_cast<std::uint8_t>(path),
        .stream = held.stream,
        .position = held.position};
    return {
        wire::BundleKind::data, held.flags,         fields, held.payload, held.on[path].count > 0,
        held.queued_at,         held.losses.bytes()};
}

FlowSender::Departure FlowSender::probe_on(std::size_t path) const {
    return {.kind = wire::BundleKind::probe,
            .fields = !held_.empty() ? departure_of(held_.front(), path).fields
                                     : wire::DataFields{.sequence = next_sequence_,
                                                        .oldest = next_sequence_,
                                                        .transmission = next_transmission_}};
}

/// Null unless the credit and the path's window allow it.
const FlowSender::Held* FlowSender::next_for(std::size_t path) {
    Cursor& next = cursors_[path];
    while (next != held_.end() && next->on[path].transmission != 0) {
        ++next;
    }
    return next != held_.end() && next->offset + next->need <= offset_limit_ &&
                   paths_[path].has_room()
               ? &*next
               : nullptr;
}

std::optional<FlowSender::Departure> FlowSender::peek(Time now, std::size_t path) {
    if (path != route) {
        return wants_spares(now) ? peek_copy(now, path) : std::nullopt;
    }
    if (held_.empty()) {
        tell_losses(now);
    }
    if (const Held* const next = next_for(route)) {
        return departure_of(*next, route);
    }
    // With nothing on its way, no acknowledgement will bring credit unless we ask.
    const bool must_ask =
        !held_.empty() && cursors_[route] == held_.begin() && need_told_for_ != oldest();
    return must_ask || ((awaits_sync_ || !held_.empty()) && paths_[route].is_probe_due(now))
               ? std::optional(probe_on(route))
               : std::nullopt;
}

std::optional<FlowSender::Departure> FlowSender::peek_copy(Time now, std::size_t path) {
    const bool is_route_late = is_late(now);
    if (is_route_late && Hedger::should_ask(paths_[route], paths_[path])) {
        return probe_on(path);
    }
    const Held* const next = next_for(path);
    const bool may_hedge = is_route_late && hedger_.may_copy(paths_[route], paths_[path], now);
    const Copy copy = next == nullptr                      ? Copy::none
                      : next->sequence < twins_until_      ? Copy::twin
                      : may_hedge                          ? Copy::hedge
                      : hedges_ && hedger_.is_rehearsing() ? Copy::rehearsal
                                                           : Copy::none;
    if (copy != Copy::none) {
        Departure departure = departure_of(*next, path);
        departure.copy = copy;
        return departure;
    }
    return paths_[path].is_probe_due(now) ? std::optional(probe_on(path)) : std::nullopt;
}

void FlowSender::commit(const Departure& departure, Time now) {
    const std::size_t path = departure.fields.path;
    if (departure.kind == wire::BundleKind::probe) {
        need_told_for_ = path == route ? departure.fields.sequence : need_told_for_;
        paths_[path].on_probe(next_transmission_, now);
    } else {
        assert(cursors_[path] != held_.end());
        Held& held = *cursors_[path]++;
        assert(held.sequence == departure.fields.sequence &&
               held.offset + held.need <= offset_limit_);
        paths_[path].on_bundle(held.on[path], held.charge(), next_transmission_, now);
        first_unsent_ = std::max(first_unsent_, held.sequence + 1);
        if (departure.copy == Copy::hedge) {
            hedger_.on_copied(held.charge());
        } else if (departure.copy == Copy::rehearsal) {
            hedger_.on_rehearsed(held.charge());
        }
    }
    ++next_transmission_;
    if (answer_due_at_ == never) { // Nothing answers for a bundle until all of it has arrived.
        const std::size_t bytes = held_.empty() ? 0 : held_.front().payload.bytes.size();
        answer_due_at_ = now + time_per_byte_max * static_cast<int>(bytes);
    }
}

} // namespace trunkline::dataplane
