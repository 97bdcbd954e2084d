#include "protocols/native/worker/session.hh"

#include "base/overloaded.hh"
#include "gateway/session/reasons.hh"

namespace trunkline::gateway::native {
namespace {

using wire::RecordHeader;
using wire::RecordKind;

constexpr std::size_t input_bytes = 64 * kib;

constexpr std::size_t from_control_bytes_max = 4 * mib;

/// A larger frame is read straight into a buffer of its own.
constexpr std::size_t staged_frame_bytes_max = 48 * kib;

/// After a frame this long only a head's worth is read ahead, so that the next body can go from the
/// stream straight into its batch. Shorter ones cost less read in bulk and copied again.
constexpr std::size_t long_frame_bytes_min = 768;
constexpr std::size_t short_read_bytes = 128;

/// In a drain, a frame may have left the client just before it could see the request to leave. That
/// is far likelier if it has been publishing, and such a client is also given time to be scheduled.
constexpr Duration patience_after_asking = std::chrono::milliseconds(100);
constexpr Duration patience_after_frame = std::chrono::seconds(1);

bool claims_too_much(Bytes frame_start) {
    const auto header = ByteReader(frame_start).read<wire::FrameHeader>();
    return header.head_bytes > wire::head_bytes_max || header.body_bytes > wire::body_bytes_max;
}

/// What became of a flush that did not reach every destination, or 0.
std::uint8_t flags_of(const dataplane::message::Flushed& flushed) {
    using enum dataplane::FlushOutcome;
    return static_cast<std::uint8_t>(flushed.outcome == confirmed      ? wire::Fault{}
                                     : flushed.outcome >= lost         ? wire::Fault::lost
                                     : flushed.outcome == store_failed ? wire::Fault::store_failed
                                                                       : wire::Fault::held);
}

} // namespace

Session::Session(Setup setup, std::optional<wire::RingFile> rings)
    : ClientSession(std::move(setup), input_bytes) {
    if (rings) {
        use_stream(rings_.emplace(*this, std::move(*rings), transport()));
    }
    log_in({});
}

void Session::begin_turn() {
    if (rings_) {
        rings_->begin_turn();
        if (rings_->is_broken()) {
            evict(Eviction::malformed, "malformed ring: a cursor points outside it");
        }
    }
}

void Session::end_turn() {
    if (rings_ && rings_->end_turn()) {
        context().pollers.add(*rings_, context().now);
    }
    if (is_busy()) {
        quiet_at_ = context().now + patience_after_frame;
    }
    frames_at_turn_ = frames_;
}

Time Session::codec_due() const {
    return gathering_ != nullptr ? last_gathered_ + context().settings.session_wait : never;
}

void Session::shrink() {
    if (rings_) {
        rings_->shrink();
    }
}

void Session::on_tick() {
    const Time now = context().now;
    if (rings_ && rings_->take_progress()) {
        subscriber().note_read(1);
    }
    if (gathering_ != nullptr && now - last_gathered_ > context().settings.session_wait) {
        evict(Eviction::stalled_publisher, stalled_publisher_reason);
    } else if (rings_ && !outbox().empty() && rings_->writable() > 0) {
        wake(); // The doorbell waits for half a ring, and a slow reader must be seen to read.
    }
}

void Session::let_go() {
    gate_.stop();
    transaction_ = nullptr;
    for_transaction_ = nullptr;
    from_control_.clear();
    gathered_record_ = nullptr;
    gathering_ = nullptr;
    if (rings_) {
        rings_->stop_watching();
    }
}

Step Session::take_input() {
    if (is_gathering_) {
        return gather();
    }
    if (commit_id_ != 0) { // Nothing may overtake it, not even the end of the connection.
        return Step::must_wait;
    }
    Step step = Step::taken;
    while (step == Step::taken && !is_gathering_ && commit_id_ == 0 && stage() <= Stage::settling) {
        step = take_record();
    }
    return step == Step::needs_input ? fill_input() : step;
}

Step Session::fill_input() {
    const MutableBytes room = input().room();
    const bool reads_a_head = expects_long_frames_ && input().unparsed().empty();
    const std::size_t count =
        read(reads_a_head ? room.first(std::min(room.size(), short_read_bytes)) : room);
    input().commit(count);
    return count > 0 ? Step::taken : Step::needs_input;
}

Step Session::take_record() {
    const Bytes unparsed = input().unparsed();
    const std::optional<RecordHeader> parsed = RecordHeader::parse(unparsed);
    if (!parsed) {
        return Step::needs_input;
    }
    const RecordHeader& header = *parsed;
    const Bytes available = unparsed.subspan(sizeof header);
    if (header.kind == RecordKind::publish) {
        return take_frame(header, available);
    }
    if (header.kind >= RecordKind::status && header.kind <= RecordKind::answer) {
        return take_control_record(header);
    }
    if (header.body_bytes > wire::request_bytes_max) {
        return evict(Eviction::over_limit, "a request can have 32 KiB at most");
    }
    if (header.id == 0) {
        return evict(Eviction::malformed, "malformed record: a request has an id other than 0");
    }
    if (available.size() < header.body_bytes) {
        return Step::needs_input;
    }
    const Step step = take_request(header, available.first(header.body_bytes));
    if (step == Step::taken) {
        input().consume(sizeof header + header.body_bytes);
    }
    return step;
}

Step Session::take_frame(const RecordHeader& header, Bytes available) {
    const std::size_t size = header.body_bytes;
    if (size < sizeof(wire::FrameHeader)) {
        return evict(Eviction::malformed, "malformed frame: it is shorter than its header");
    }
    const auto frame = wire::Frame::parse(available);
    if (size > wire::frame_bytes_max || (!frame && claims_too_much(available))) {
        return evict(Eviction::over_limit,
                     "a frame can have a head of 32 KiB and a body of 64 MiB at most");
    }
    if (!frame && available.size() < std::min(size, wire::head_bytes_max)) {
        return Step::needs_input;
    }
    const FrameValidator::Verdict verdict =
        frame ? validator_.check(*frame, size) : FrameValidator::Verdict{"malformed frame head"};
    if (!verdict.fault.empty()) {
        return evict(verdict.is_forbidden ? Eviction::forbidden : Eviction::malformed,
                     verdict.fault);
    }
    if (verdict.is_new_topic && !publisher().enter(validator_.tenant())) {
        return evict(Eviction::forbidden, too_many_tenants_reason);
    }

    if (validator_.is_for_temporary() &&
        gate_.check(validator_.tenant(), validator_.name(), context().now) ==
            dataplane::TemporaryGate::Verdict::waits) {
        return Step::must_wait;
    }
    const wire::Tier tier = validator_.tier_of(*frame);
    const Bytes start = available.first(std::min(available.size(), size));
    // A traced frame travels alone, since its bundle carries its trail.
    if (size > staged_frame_bytes_max || frame->is_traced() || transaction_ != nullptr) {
        Buffer* const first = publisher().begin_frame(validator_.size_of(*frame), tier);
        if (first == nullptr) {
            return Step::must_wait;
        }
        begin_gathering(first, validator_.copy(start, first->data));
    } else if (start.size() + (rings_ ? rings_->readable() : transport().readable()) < size) {
        return Step::needs_input;
    } else if (const MutableBytes room = publisher().append(validator_.route_hash_of(*frame),
                                                            validator_.size_of(*frame), tier);
               !room.empty()) {
        if (const MutableBytes rest = room.subspan(validator_.copy(start, room.data()));
            !rest.empty()) {
            read(rest);
        }
    } else {
        return Step::must_wait;
    }
    expects_long_frames_ = size >= long_frame_bytes_min;
    input().consume(sizeof header + start.size());
    ++frames_;
    return Step::taken;
}

Step Session::take_control_record(const RecordHeader& header) {
    if (header.body_bytes > wire::control_record_bytes_max) {
        return evict(Eviction::over_limit,
                     "a call or an answer can have a payload of 256 KiB at most");
    }
    const std::size_t size = sizeof header + header.body_bytes;
    gathered_record_ = allocate_control_record(size);
    if (!gathered_record_) {
        yield();
        return Step::must_wait;
    }
    const Bytes start = input().unparsed().first(std::min(input().unparsed().size(), size));
    store(gathered_record_->extend(size).data(), start);
    begin_gathering(gathered_record_.get(), start.size());
    input().consume(start.size());
    return Step::taken;
}

void Session::begin_gathering(Buffer* first, std::size_t filled_bytes) {
    is_gathering_ = true;
    gathering_ = first;
    gathered_bytes_ = filled_bytes;
    last_gathered_ = context().now;
}

Step Session::gather() {
    while (gathering_ != nullptr) {
        if (gathered_bytes_ == gathering_->size) {
            gathering_ = gathering_->next.get();
            gathered_bytes_ = 0;
            last_gathered_ = context().now;
        } else if (const MutableBytes room{gathering_->data + gathered_bytes_,
                                           gathering_->size - gathered_bytes_};
                   const std::size_t count = has_budget() ? read(room) : 0) {
            gathered_bytes_ += count;
        } else {
            return Step::needs_input;
        }
    }
    if (gathered_record_) {
        tell_control(std::move(gathered_record_));
    } else if (transaction_ != nullptr) {
        for_transaction_ = for_transaction_ ? for_transaction_ : publisher().take_frame();
        if (!transaction_->add(validator_.tenant(), {*for_transaction_, 0})) {
            return Step::must_wait;
        }
        for_transaction_ = nullptr;
    } else if (!publisher().end_frame()) {
        return Step::must_wait;
    }
    is_gathering_ = false;
    return Step::taken;
}

Step Session::take_settlement(const RecordHeader& header, Bytes body) {
    const auto [first, last] = ByteReader(body).read<wire::Settlement>();
    const auto outcome = std::min(wire::Outcome{header.flags}, wire::Outcome::rejected);
    if (transaction_ != nullptr) {
        transaction_->settle(header.id, first, last, outcome);
    } else if (subscriber().may_settle(header.id)) {
        subscriber().settle(header.id, first, last, outcome);
    } else {
        return Step::must_wait;
    }
    return Step::taken;
}

Step Session::take_transaction_step(const RecordHeader& header) {
    if (!outbox().has_room_for_reply()) {
        return Step::must_wait;
    }
    if (header.kind == RecordKind::begin) {
        transactions().begin({});
        transactions().find({})->make_persistent();
    } else if (header.kind == RecordKind::rollback) {
        transactions().rollback({}, true);
    } else if (const std::string_view error = transactions().commit({}, true); !error.empty()) {
        write_record(RecordKind::error, header.id, error, {},
                     static_cast<std::uint8_t>(wire::Fault::rolled_back));
    } else {
        commit_id_ = header.id;
    }
    transaction_ = transactions().find({});
    return Step::taken;
}

Step Session::take_request(const RecordHeader& header, Bytes body) {
    if (header.kind == RecordKind::flush) {
        const auto level = wire::FlushLevel{header.flags} == wire::FlushLevel::stored
                               ? wire::FlushLevel::stored
                               : wire::FlushLevel::delivered;
        if (publisher().is_flushing() || !publisher().begin_flush(level)) {
            return Step::must_wait;
        }
        flush_id_ = header.id;
        return Step::taken;
    }
    if (header.kind == RecordKind::progress) {
        subscriber().note_read(1);
        if ((header.flags & wire::wants_answer) != 0) {
            if (!outbox().has_room_for_reply()) {
                return Step::must_wait;
            }
            write_record(RecordKind::done, header.id);
        }
        return Step::taken;
    }
    if (header.kind == RecordKind::settle) {
        return take_settlement(header, body);
    }
    if (header.kind >= RecordKind::begin && header.kind <= RecordKind::rollback) {
        return take_transaction_step(header);
    }
    if (header.kind == RecordKind::leave) {
        end_input();
        return Step::taken;
    }
    if (!outbox().has_room_for_reply() || !may_ask_control()) {
        return Step::must_wait;
    }
    std::string_view error = "this gateway does not take that request on a data connection";
    if (header.kind == RecordKind::subscribe) {
        const std::optional<wire::Terms> terms = wire::Terms::parse(body);
        const auto when_behind = static_cast<wire::WhenBehind>(header.flags & ~wire::with_adverts);
        error = terms && when_behind <= wire::WhenBehind::drop
                    ? subscriber().subscribe(header.id, *terms, when_behind,
                                             (header.flags & wire::with_adverts) != 0)
                    : "this gateway does not understand the subscription's terms";
    } else if (header.kind == RecordKind::unsubscribe) {
        if (body.size() >= sizeof(std::uint64_t)) {
            subscriber().note_seen(header.id, load<std::uint64_t>(body.data()));
        }
        subscriber().unsubscribe(header.id);
        write_record(RecordKind::done, header.id);
        return Step::taken;
    }
    if (!error.empty()) {
        write_record(RecordKind::error, header.id, error);
    }
    return Step::taken;
}

void Session::send_control_record(BufferRef record) {
    if (!is_serving()) {
        return;
    }
    record = charge_control_record(std::move(record));
    if (!record || from_control_bytes_ > from_control_bytes_max) {
        evict(Eviction::stalled_subscriber,
              "too slow: there is no room for more calls and answers that it has not read");
        return;
    }
    from_control_bytes_ += chain_capacity(record.get());
    from_control_.push_back(std::move(record));
    wake();
}

void Session::write_record(RecordKind kind, std::uint32_t id, std::string_view text, Bytes prefix,
                           std::uint8_t flags) {
    outbox().add(object_bytes(
        RecordHeader{static_cast<std::uint32_t>(prefix.size() + text.size()), id, kind, flags}));
    outbox().add(prefix);
    outbox().add(text);
}

bool Session::write_next() {
    if (const auto flushed = flush_id_ != 0 ? publisher().take_flush_result() : std::nullopt) {
        const Reason failure = failure_of(*flushed);
        write_record(failure.empty() ? RecordKind::done : RecordKind::error,
                     std::exchange(flush_id_, 0), failure.view(), {}, flags_of(*flushed));
    } else if (const auto outcome = commit_id_ != 0
                                        ? transactions().outcome_of(transactions().commits())
                                        : std::nullopt) {
        const Reason failure = failure_of(*outcome);
        write_record(failure.empty() ? RecordKind::done : RecordKind::error,
                     std::exchange(commit_id_, 0), failure.view(), {}, flags_of(*outcome));
    } else if (!from_control_.empty()) {
        Buffer& record = *from_control_.front();
        from_control_bytes_ -= chain_capacity(&record);
        outbox().add_body(Body(record, 0, chain_size(&record)));
        from_control_.pop_front();
    } else if (stage() == Stage::settling && !std::exchange(has_asked_to_leave_, true)) {
        write_record(RecordKind::leave, 0);
        quiet_at_ = std::max(quiet_at_, context().now + patience_after_asking);
    } else if (const std::optional<dataplane::Delivery> delivery = subscriber().next()) {
        write_delivery(*delivery);
    } else {
        return false;
    }
    return true;
}

void Session::write_delivery(const dataplane::Delivery& delivery) {
    using dataplane::Delivery;
    const std::uint32_t id = delivery.subscription;
    std::visit(Overloaded{
                   [&](const Delivery::Frames& frames) {
                       const auto& [buffer, bytes] = frames.slice;
                       outbox().add(object_bytes(RecordHeader{
                           static_cast<std::uint32_t>(frames.bytes), id, RecordKind::deliver,
                           frames.are_redelivered ? wire::redelivered : std::uint8_t{0}}));
                       outbox().add_body(Body(*buffer, bytes.data() - buffer->data, frames.bytes));
                   },
                   [&](const dataplane::Gap& gap) {
                       const std::string_view origin = gap.origin.view();
                       const wire::GapNotice notice{gap.frames, gap.cause,
                                                    static_cast<std::uint8_t>(origin.size())};
                       write_record(RecordKind::gap, id, origin, object_bytes(notice));
                   },
                   [&](Delivery::Browsed) { write_record(RecordKind::browsed, id); },
                   [&](const Delivery::Refused& refused) {
                       write_record(RecordKind::error, id, refused.reason.view());
                   },
                   [&](const Delivery::Confirmed& confirmed) {
                       write_record(RecordKind::done, id, confirmed.unconfirmed_gateways);
                   },
               },
               delivery.item);
}

// A client that is behind in its reading would not see that its frames are no longer taken.
bool Session::is_busy() {
    const bool is_behind =
        stage() != Stage::serving && (subscriber().is_behind() || !outbox().empty());
    return frames_ != frames_at_turn_ || is_gathering_ || !input().unparsed().empty() || is_behind;
}

bool Session::has_settled() {
    return has_asked_to_leave_ && context().now >= quiet_at_ && !is_busy();
}

bool Session::owes_replies() const {
    return flush_id_ != 0 || commit_id_ != 0 || !from_control_.empty() || subscriber().is_behind();
}

void Session::write_last(std::string_view reason, const dataplane::message::Flushed* flushed) {
    if (flushed != nullptr) {
        // The client's next flush may ask for more than that they are stored.
        dataplane::message::Flushed told = *flushed;
        told.outcome = told.outcome == dataplane::FlushOutcome::stored
                           ? dataplane::FlushOutcome::held
                           : told.outcome;
        write_record(RecordKind::farewell, frames_, failure_of(told).view(), {}, flags_of(told));
        write_record(RecordKind::error, 0, stopping_reason);
    } else if (eviction() == Eviction::stalled_subscriber) {
        if (rings_) {
            rings_->tell_reason(reason);
        }
        outbox().add(object_bytes(RecordHeader{static_cast<std::uint32_t>(reason.size()), 0,
                                               RecordKind::error,
                                               static_cast<std::uint8_t>(wire::Fault::stalled)}));
        outbox().add(reason);
    } else if (eviction()) {
        write_record(RecordKind::error, 0, reason);
    }
}

} // namespace trunkline::gateway::native
