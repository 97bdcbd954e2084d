#include "dataplane/queue/intake.hh"

namespace trunkline::dataplane {
namespace {

Line::Key line_key_of(const wire::Frame& frame) {
    return {frame.priority(), wire::kind_of(frame.topic()) == wire::Kind::queue &&
                                  wire::is_persistent(frame.properties())};
}

/// From there on, those of one queue and line.
Stretch alike_from(const Batch& batch, std::uint32_t offset, Line::Key key) {
    const std::string_view name = batch.frame_at(offset).topic();
    Stretch frames{offset};
    while (frames.end() < batch.buffer->size) {
        const wire::Frame frame = batch.frame_at(frames.end());
        if (frame.topic() != name || line_key_of(frame).index() != key.index()) {
            break;
        }
        frames.bytes += static_cast<std::uint32_t>(frame.size());
        ++frames.frames;
    }
    return frames;
}

} // namespace

Intake::Sender& Intake::enter(unsigned from, Key key) {
    Sender& sender = senders_.try_emplace(key, context_.memory.nodes()).first->second;
    sender.key = key;
    sender.worker = from;
    if (!sender.busy.is_linked()) {
        busy_.push_back(sender);
    }
    wake();
    return sender;
}

void Intake::on_publish(unsigned from, message::Publish&& publish) {
    Sender& sender = enter(from, {publish.publisher, publish.label});
    sender.requests.emplace_back(std::move(publish));
}

void Intake::on_flush(unsigned from, const message::Flush& flush) {
    enter(from, {flush.publisher, flush.label}).requests.emplace_back(flush);
}

void Intake::on_pass_holds(const message::PassHolds& pass) {
    for (auto& request : senders_.at({pass.publisher, pass.label}).requests) {
        if (auto* publish = std::get_if<message::Publish>(&request)) {
            publish->passes_holds = true;
        }
    }
    wake();
}

void Intake::on_leave(unsigned from, const message::Leave& leave) {
    enter(from, {leave.publisher, leave.label}).has_left = true;
}

bool Intake::holds_frames() const {
    const QueueTotals& totals = queues_.totals();
    return !busy_.empty() || totals.appends_synced < totals.appends_sent;
}

// Each has a few requests at most, and answers bring more only once this has returned.
void Intake::run() {
    for (auto next = busy_.begin(); next != busy_.end();) {
        Sender& sender = *next++;
        while (!sender.requests.empty() &&
               std::visit([&](const auto& request) { return take(sender, request); },
                          sender.requests.front())) {
            sender.requests.pop_front();
        }
        if (sender.requests.empty()) {
            sender.has_left ? void(senders_.erase(Key(sender.key))) : sender.busy.unlink();
        }
    }
    if (!busy_.empty()) {
        queues_.totals().for_store.add(*this);
    }
}

// One that passes holds would otherwise wait for its own settlements, or outlast a drain.
bool Intake::take(Sender& sender, const message::Publish& publish) {
    const Batch& batch = publish.batch;
    while (sender.offset < batch.buffer->size) {
        const wire::Frame first = batch.frame_at(sender.offset);
        const Line::Key key = line_key_of(first);
        Queue* const queue = queues_.find_or_add(publish.label.tenant, first.topic());
        const Queue::Room room = queue != nullptr ? queue->room_for(key) : Queue::Room::none;
        if (room == Queue::Room::soon || (room == Queue::Room::none && !publish.passes_holds)) {
            return false;
        }
        const Stretch frames = alike_from(batch, sender.offset, key);
        sender.offset = frames.end();
        context_.scheduler.charge(Work{100} * frames.frames);
        if (queue != nullptr && (room == Queue::Room::yes || queue->overdraw(frames.bytes))) {
            queue->add(batch, frames, key);
            sender.last_append =
                key.is_persistent ? queues_.totals().appends_sent : sender.last_append;
        } else {
            context_.counters.frame_drops[FrameDrop::queue_full].add(frames.frames);
            sender.has_lost_frames = true;
        }
    }
    sender.offset = 0;
    context_.mailbox.post(sender.worker, message::Dispatched{publish.label, publish.publisher, 0,
                                                             wire::payload_bytes_max});
    return true;
}

bool Intake::take(Sender& sender, const message::Flush& flush) {
    const bool is_synced = sender.last_append <= queues_.totals().appends_synced;
    if (!is_synced && !context_.store.is_failing()) {
        return false;
    }
    const FlushOutcome outcome = std::exchange(sender.has_lost_frames, false)
                                     ? FlushOutcome::refused
                                 : is_synced ? FlushOutcome::confirmed
                                             : FlushOutcome::store_failed;
    context_.mailbox.post(sender.worker,
                          message::Flushed{flush.publisher, outcome, context_.table->self});
    return true;
}

} // namespace trunkline::dataplane
