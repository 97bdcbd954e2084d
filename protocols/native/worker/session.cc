#include "protocols/native/worker/session.hh"

#include "base/overloaded.hh"
#include "gateway/session/control_records.hh"
#include "gateway/session/reasons.hh"
#include "protocols/messaging/worker/receipts.hh"

namespace trunkline::edge::native {
namespace {

using dataplane::Eviction;
using wire::RecordHeader;
using wire::RecordKind;

constexpr std::size_t input_bytes = 64 * kib;
constexpr std::size_t read_bytes_per_poll_max = 256 * kib;

constexpr std::size_t control_record_bytes_max = 4 * mib;

/// A larger frame is read straight into a buffer of its own.
constexpr std::size_t staged_frame_bytes_max = 48 * kib;

/// After a frame this long only a head's worth is read ahead, so that the next body can go from the
/// stream straight into its batch. Shorter ones cost less read in bulk and copied again.
constexpr std::size_t long_frame_bytes_min = 768;
constexpr std::size_t short_read_bytes = 128;

bool claims_too_much(Bytes frame_start) {
    const auto header = ByteReader(frame_start).read<wire::FrameHeader>();
    return header.head_bytes > wire::head_bytes_max || header.body_bytes > wire::body_bytes_max;
}

} // namespace

ClientConnection::ClientConnection(dataplane::Pipeline& pipeline, dataplane::TaskId id,
                                   nic::uring::IoUring& ring, Handover handover,
                                   std::optional<wire::RingFile> rings,
                                   const dataplane::Access& access)
    : Task(pipeline, id), transport_(ring, std::move(handover)),
      io_(rings ? static_cast<ByteStream&>(rings_.emplace(*this, std::move(*rings), transport_))
                : transport_),
      validator_(access), publisher_(pipeline.ingress(), id, *this),
      subscriber_(pipeline.subscriptions(), id, *this, access), input_(input_bytes),
      control_records_(context().memory.nodes()) {}

void ClientConnection::start() {
    transport_.socket().start(*this);
}

void ClientConnection::serve() {
    if (rings_) {
        rings_->begin_turn();
        if (rings_->is_broken() && !was_evicted()) {
            refuse("malformed ring: a cursor points outside it");
        }
    }
    read_records();
    write_records();
    if (rings_ && rings_->end_turn()) {
        context().pollers.add(*rings_, context().now);
    }
    if (was_evicted() && !reply_ && !writer_.holds_head() && transport_.socket().is_drained()) {
        close(eviction_reason_.view());
    } else if (leave_.is_over() && !writer_.holds_head() && transport_.socket().is_received()) {
        close(stopping_reason);
    }
}

void ClientConnection::dismiss() {
    if (is_open()) {
        leave_.ask();
        context().tick_by = context().now;
        wake();
    }
}

void ClientConnection::tick() {
    dataplane::Context& worker = context();
    const bool is_behind =
        leave_.has_begun() && (subscriber_.is_behind() || writer_.holds_frames());
    leave_.on_tick(is_gathering_ || !input_.unparsed().empty() || is_behind, worker.now);
    if (leave_.has_begun()) {
        worker.tick_by = worker.now;
        wake();
    }
    if (was_evicted()) {
        if (worker.now >= linger_until_ ||
            (writer_.holds_frames() && subscriber_.is_short_of_memory())) {
            close(eviction_reason_.view());
        }
    } else if (subscriber_.has_stalled(writer_.holds_frames())) {
        evict(Eviction::stalled_subscriber, stalled_subscriber_reason);
    } else if (gathering_ != nullptr &&
               worker.now - last_gathered_ > worker.settings.session_wait) {
        evict(Eviction::stalled_publisher, stalled_publisher_reason);
    } else if (rings_ && writer_.holds_frames() && io_.writable() > 0) {
        wake(); // The doorbell waits for half a ring, and a slow reader must be seen to read.
    }
}

void ClientConnection::stop() {
    publisher_.close();
    subscriber_.close();
    writer_.drop_frames();
    control_records_.clear();
    gathered_control_record_ = nullptr;
    if (rings_) {
        rings_->stop_watching();
    }
    transport_.socket().close();
}

// The connection stays until the client has been sent the reason, which for a stalled one may take
// a while. It holds nobody back meanwhile.
void ClientConnection::evict(Eviction cause, std::string_view reason) {
    note_eviction(cause);
    publisher_.close();
    subscriber_.close();
    control_records_.clear();
    gathered_control_record_ = nullptr;
    gathering_ = nullptr;
    eviction_reason_.append(reason);
    reply_ = Reply{RecordKind::error, 0, eviction_reason_};
    linger_until_ = context().now + context().settings.session_wait;
    wake();
}

Step ClientConnection::refuse(std::string_view reason, Eviction cause) {
    evict(cause, reason);
    return Step::must_wait;
}

void ClientConnection::read_records() {
    read_budget_ = read_bytes_per_poll_max;
    while (was_evicted() || !leave_.takes_input()) {
        input_.consume(input_.unparsed().size());
        if (fill_input() == 0) {
            return;
        }
    }
    Step step = Step::taken;
    while (leave_.takes_input() &&
           (step == Step::taken || (step == Step::needs_input && fill_input() > 0))) {
        step = is_gathering_ ? gather() : take_record();
    }
    publisher_.note_backlog(read_budget_ == 0);
}

std::size_t ClientConnection::read(MutableBytes into) {
    if (read_budget_ == 0) {
        yield();
        return 0;
    }
    const std::size_t count = io_.read(into);
    read_budget_ -= std::min(count, read_budget_);
    if (count == 0 && !io_.end_reason().empty()) {
        close(was_evicted() ? eviction_reason_.view() : io_.end_reason());
    }
    return count;
}

std::size_t ClientConnection::fill_input() {
    const MutableBytes room = input_.room();
    const bool reads_a_head = expects_long_frames_ && input_.unparsed().empty();
    const std::size_t count =
        read(reads_a_head ? room.first(std::min(room.size(), short_read_bytes)) : room);
    input_.commit(count);
    return count;
}

Step ClientConnection::take_record() {
    const Bytes unparsed = input_.unparsed();
    if (unparsed.size() < sizeof(RecordHeader)) {
        return Step::needs_input;
    }
    const auto header = load<RecordHeader>(unparsed.data());
    const Bytes available = unparsed.subspan(sizeof header);
    if (header.kind == RecordKind::publish) {
        return take_frame(header, available);
    }
    if (header.kind >= RecordKind::status && header.kind <= RecordKind::answer) {
        return take_control_record(header);
    }
    if (header.body_bytes > wire::request_bytes_max) {
        return refuse("a request can have 32 KiB at most", Eviction::over_limit);
    }
    if (header.id == 0) {
        return refuse("malformed record: a request has an id other than 0");
    }
    if (available.size() < header.body_bytes) {
        return Step::needs_input;
    }
    const Step step = take_request(header, available.first(header.body_bytes));
    if (step == Step::taken) {
        input_.consume(sizeof header + header.body_bytes);
    }
    return step;
}

Step ClientConnection::take_frame(const RecordHeader& header, Bytes available) {
    const std::size_t size = header.body_bytes;
    if (size < sizeof(wire::FrameHeader)) {
        return refuse("malformed frame: it is shorter than its header");
    }
    const auto frame = wire::Frame::parse(available);
    if (size > wire::frame_bytes_max || (!frame && claims_too_much(available))) {
        return refuse("a frame can have a head of 32 KiB and a body of 64 MiB at most",
                      Eviction::over_limit);
    }
    if (!frame && available.size() < std::min(size, wire::head_bytes_max)) {
        return Step::needs_input;
    }
    const FrameValidator::Verdict verdict =
        frame ? validator_.check(*frame, size) : FrameValidator::Verdict{"malformed frame head"};
    if (!verdict.fault.empty()) {
        evict(verdict.is_forbidden ? Eviction::forbidden : Eviction::malformed, verdict.fault);
        return Step::must_wait;
    }
    if (verdict.is_new_topic && !publisher_.enter(validator_.tenant())) {
        evict(Eviction::forbidden, too_many_tenants_reason);
        return Step::must_wait;
    }

    const wire::Tier tier = frame->is_telemetry() ? wire::Tier::telemetry : wire::Tier::bulk;
    const Bytes start = available.first(std::min(available.size(), size));
    // A traced frame travels alone, since its bundle carries its trail.
    if (size > staged_frame_bytes_max || frame->is_traced()) {
        Buffer* const first = publisher_.begin_frame(validator_.size_of(*frame), tier);
        if (first == nullptr) {
            return Step::must_wait;
        }
        begin_gathering(first, validator_.copy(start, first->data));
    } else if (start.size() + readable() < size) {
        return Step::needs_input;
    } else if (const MutableBytes room = publisher_.append(validator_.key_hash_of(*frame),
                                                           validator_.size_of(*frame), tier);
               !room.empty()) {
        if (const MutableBytes rest = room.subspan(validator_.copy(start, room.data()));
            !rest.empty()) {
            read_budget_ -= std::min(io_.read(rest), read_budget_);
        }
    } else {
        return Step::must_wait;
    }
    expects_long_frames_ = size >= long_frame_bytes_min;
    input_.consume(sizeof header + start.size());
    leave_.note_frame();
    return Step::taken;
}

Step ClientConnection::take_control_record(const RecordHeader& header) {
    if (header.body_bytes > wire::control_record_bytes_max) {
        return refuse("a call or an answer can have a payload of 256 KiB at most",
                      Eviction::over_limit);
    }
    const std::size_t size = sizeof header + header.body_bytes;
    gathered_control_record_ = allocate_control_record(context(), validator_.own_tenant(), size);
    if (!gathered_control_record_) {
        yield();
        return Step::must_wait;
    }
    const Bytes start = input_.unparsed().first(std::min(input_.unparsed().size(), size));
    store(gathered_control_record_->extend(size).data(), start);
    begin_gathering(gathered_control_record_.get(), start.size());
    input_.consume(start.size());
    return Step::taken;
}

void ClientConnection::begin_gathering(Buffer* first, std::size_t filled_bytes) {
    is_gathering_ = true;
    gathering_ = first;
    gathered_bytes_ = filled_bytes;
    last_gathered_ = context().now;
}

Step ClientConnection::gather() {
    while (gathering_ != nullptr) {
        if (gathered_bytes_ == gathering_->size) {
            gathering_ = gathering_->next.get();
            gathered_bytes_ = 0;
            last_gathered_ = context().now;
        } else if (const std::size_t count = read(
                       {gathering_->data + gathered_bytes_, gathering_->size - gathered_bytes_})) {
            gathered_bytes_ += count;
        } else {
            return Step::must_wait;
        }
    }
    if (gathered_control_record_) {
        context().control.notify(
            dataplane::notice::ControlRecord{id(), gathered_control_record_.detach()});
        is_gathering_ = false;
    } else {
        is_gathering_ = !publisher_.end_frame();
    }
    return is_gathering_ ? Step::must_wait : Step::taken;
}

Step ClientConnection::take_request(const RecordHeader& header, Bytes body) {
    if (header.kind == RecordKind::flush) {
        if (publisher_.is_flushing() || !publisher_.begin_flush()) {
            return Step::must_wait;
        }
        flush_id_ = header.id;
        return Step::taken;
    }
    if (header.kind == RecordKind::leave) {
        leave_.end_input();
        return Step::taken;
    }
    if (reply_) {
        return Step::must_wait;
    }
    if (context().control.is_congested()) {
        yield();
        return Step::must_wait;
    }

    std::string_view error = "this gateway does not take that request on a data connection";
    if (header.kind == RecordKind::subscribe) {
        const std::optional<wire::Terms> terms = wire::Terms::parse(body);
        const auto when_behind = static_cast<wire::WhenBehind>(header.flags & ~wire::with_adverts);
        error = terms && when_behind <= wire::WhenBehind::drop
                    ? subscriber_.subscribe(header.id, *terms, when_behind,
                                            (header.flags & wire::with_adverts) != 0)
                    : "this gateway does not understand the subscription's terms";
    } else if (header.kind == RecordKind::unsubscribe) {
        subscriber_.unsubscribe(header.id);
        reply_ = Reply{RecordKind::done, header.id};
        return Step::taken;
    }
    if (!error.empty()) {
        reply_ = Reply{RecordKind::error, header.id, Reason(error)};
    }
    return Step::taken;
}

void ClientConnection::send_control_record(BufferRef control_record) {
    if (!is_open() || was_evicted()) {
        return;
    }
    control_record =
        charge_control_record(context(), validator_.own_tenant(), std::move(control_record));
    if (!control_record || control_record_bytes_ > control_record_bytes_max) {
        evict(Eviction::stalled_subscriber,
              "too slow: there is no room for more calls and answers that it has not read");
        return;
    }
    control_record_bytes_ += chain_capacity(control_record.get());
    control_records_.push_back(std::move(control_record));
    wake();
}

void ClientConnection::write_records() {
    std::size_t total = 0;
    while (!writer_.is_idle() || begin_record()) {
        const std::size_t count = writer_.write_to(io_);
        if (count == 0) {
            break;
        }
        total += count;
    }
    if (total > 0) {
        io_.flush();
        subscriber_.note_read(total);
    }
}

void ClientConnection::collect_flush_result() {
    if (const auto flushed = publisher_.take_flush_result()) {
        const Reason failure = failure_of(*flushed);
        reply_ = Reply{failure.empty() ? RecordKind::done : RecordKind::error, flush_id_, failure};
    }
}

bool ClientConnection::begin_record() {
    using dataplane::Delivery;
    if (!reply_ && !leave_.owns_flush()) {
        collect_flush_result();
    }
    if (!reply_ && leave_.has_begun() && control_records_.empty() && !was_evicted()) {
        reply_ = leave_.next(context().now);
    }
    if (reply_) {
        writer_.begin(reply_->kind, reply_->id, {bytes_of(reply_->text.view())});
        reply_.reset();
        wake(); // A request may be waiting for the reply's place.
        return true;
    }
    if (!control_records_.empty()) {
        control_record_bytes_ -= chain_capacity(control_records_.front().get());
        writer_.append(Slice::whole(std::move(control_records_.front())));
        control_records_.pop_front();
        return true;
    }
    std::optional<Delivery> delivery = subscriber_.next();
    if (!delivery) {
        return false;
    }
    const std::uint32_t id = delivery->subscription;
    std::visit(Overloaded{
                   [&](Delivery::Frames& frames) {
                       writer_.begin(RecordKind::deliver, id, {}, frames.bytes);
                       writer_.append(std::move(frames.slice));
                   },
                   [&](const dataplane::Gap& gap) {
                       const Bytes origin = bytes_of(gap.origin.view());
                       const wire::GapNotice notice{gap.frames, gap.cause,
                                                    static_cast<std::uint8_t>(origin.size())};
                       writer_.begin(RecordKind::gap, id, {object_bytes(notice), origin});
                   },
                   [&](const Delivery::Refused& refused) {
                       writer_.begin(RecordKind::error, id, {bytes_of(refused.reason.view())});
                   },
                   [&](const Delivery::Confirmed& confirmed) {
                       writer_.begin(RecordKind::done, id,
                                     {bytes_of(confirmed.unconfirmed_gateways)});
                   },
               },
               delivery->item);
    return true;
}

} // namespace trunkline::edge::native
