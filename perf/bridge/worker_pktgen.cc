#include "perf/bridge/worker_pktgen.hh"

#include "wire/properties.hh"

namespace trunkline::perf {
namespace {

/// What a client's connection may read in one poll.
constexpr std::size_t bytes_per_poll_max = 256 * kib;

} // namespace

WorkerSource::WorkerSource(const dataplane::Placement& placement, Plan plan, Board& board)
    : ClientTask(placement), plan_(std::move(plan)), board_(board) {
    if (!plan_.subject.empty()) {
        wire::append_property(properties_, {"s", std::string_view(plan_.subject)});
    }
    if (plan_.price) {
        wire::append_property(properties_, {"price", *plan_.price});
    }
}

void WorkerSource::start() {
    started_at_ = context().now;
    board_.timetable.start(started_at_);
    publisher_.enter(dataplane::Access{}.tenant_id);
}

void WorkerSource::serve() {
    if (board_.should_stop && !has_unsent_chain_) {
        finish();
        return;
    }
    std::size_t bytes = 0;
    for (; bytes < bytes_per_poll_max &&
           (plan_.frames_per_s == 0 || started_at_ + plan_.due(next_) <= context().now);
         ++next_) {
        if (!publish_next()) {
            return;
        }
        bytes += plan_.size_of(next_);
    }
    publisher_.note_backlog(bytes >= bytes_per_poll_max);
    yield();
}

bool WorkerSource::publish_next() {
    const wire::FrameFields fields{
        .topic = wire::global_topic, .key_hash = plan_.key_of(next_), .properties = properties_};
    const std::size_t body_bytes = plan_.size_of(next_);
    const std::size_t frame_bytes = fields.head_bytes() + body_bytes;
    if (frame_bytes <= wire::payload_bytes_max) {
        const MutableBytes room = publisher_.append(fields.key_hash, frame_bytes);
        if (!room.empty()) {
            fill_body(next_, 0, {fields.write_head(room.data(), body_bytes), body_bytes});
        }
        return !room.empty();
    }
    if (!has_unsent_chain_) {
        const Buffer* part = publisher_.begin_frame(frame_bytes);
        if (part == nullptr) {
            return false;
        }
        std::size_t skipped = fields.write_head(part->data, body_bytes) - part->data;
        for (std::size_t offset = 0; part != nullptr; part = part->next.get(), skipped = 0) {
            fill_body(next_, offset, {part->data + skipped, part->size - skipped});
            offset += part->size - skipped;
        }
    }
    has_unsent_chain_ = !publisher_.end_frame();
    return !has_unsent_chain_;
}

void WorkerSource::finish() {
    board_.frames_sent.set(next_);
    if (publisher_.is_flushing() || publisher_.begin_flush()) {
        if (publisher_.take_flush_result()) {
            board_.is_flushed = true;
            close("done");
        }
    }
}

WorkerSink::WorkerSink(const dataplane::Placement& placement, Plan plan, Board& board,
                       std::vector<std::string> selectors)
    : ClientTask(placement), checker_(std::move(plan), &board.timetable), board_(board),
      selectors_(std::move(selectors)) {}

void WorkerSink::subscribe() {
    for (; asked_ < selectors_.size() - (board_.should_subscribe_late ? 0 : 1); ++asked_) {
        if (context().control.is_congested()) {
            yield();
            return;
        }
        subscriber_.subscribe(asked_ + 1, {wire::global_topic, selectors_[asked_]},
                              wire::WhenBehind::wait);
    }
}

void WorkerSink::serve() {
    subscribe();
    while (const std::optional<dataplane::Delivery> delivery = subscriber_.next()) {
        if (const auto* frames = std::get_if<dataplane::Delivery::Frames>(&delivery->item)) {
            check(frames->slice);
            subscriber_.note_read(frames->bytes);
            board_.note_pause(context().now - std::min(last_frames_at_, context().now));
            last_frames_at_ = context().now;
        } else if (std::holds_alternative<dataplane::Gap>(delivery->item)) {
            checker_.note_gap();
        } else if (std::holds_alternative<dataplane::Delivery::Confirmed>(delivery->item)) {
            board_.has_subscribed_late = ++confirmed_ == selectors_.size();
            board_.is_listening = confirmed_ + 1 >= selectors_.size();
        }
    }
    board_.post(checker_.tally());
}

void WorkerSink::check(const Slice& frames) {
    if (frames.buffer->next) {
        check_chain(*frames.buffer);
        return;
    }
    for (Bytes rest = frames.bytes; !rest.empty();) {
        const wire::Frame frame(rest.data());
        checker_.check(frame.key_hash(), frame.body());
        rest = rest.subspan(frame.size());
    }
}

void WorkerSink::check_chain(const Buffer& head) {
    const wire::Frame frame(head.data);
    std::size_t skipped = frame.head_bytes();
    const auto number = ByteReader(head.bytes().subspan(skipped)).read<std::uint64_t>();
    std::size_t offset = 0;
    bool is_intact = true;
    for (const Buffer* part = &head; part != nullptr; part = part->next.get(), skipped = 0) {
        is_intact &= matches_body(number, offset, part->bytes().subspan(skipped));
        offset += part->size - skipped;
    }
    checker_.record(frame.key_hash(), number, offset, is_intact);
}

} // namespace trunkline::perf
