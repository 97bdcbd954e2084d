#include "protocols/native/worker/ring_stream.hh"

#include <array>

namespace trunkline::gateway::native {

using Way = wire::RingFile::Way;

RingStream::RingStream(dataplane::Job& job, wire::RingFile file, ByteStream& socket)
    : RingPoller(job), file_(std::move(file)), from_client_(file_.map(Way::to_gateway)),
      to_client_(file_.map(Way::to_client)),
      reader_(file_.cursors(Way::to_gateway), file_.ring_bytes()),
      writer_(file_.cursors(Way::to_client), file_.ring_bytes()), socket_(socket) {
    file_.close();
}

void RingStream::begin_turn() {
    std::array<std::byte, kib> doorbells;
    while (socket_.read(doorbells) > 0) {
    }
    is_broken_ = is_broken_ || reader_.is_broken() || writer_.is_broken();
    has_read_ = awaits_bytes_ = awaits_room_ = false;
    // What was written before the end is still read, and nothing after it.
    if (!has_ended_ && !socket_.end_reason().empty()) {
        look_for_more();
        has_ended_ = true;
    }
}

void RingStream::look_for_more() {
    if (!is_broken_ && !has_ended_) {
        readable_ = std::max(readable_, reader_.unread());
    }
}

std::size_t RingStream::read(MutableBytes into) {
    if (readable_ < into.size()) {
        look_for_more();
    }
    const std::size_t count = std::min(into.size(), readable_);
    store(into.data(), Bytes(from_client_.data() + reader_.offset(), count));
    reader_.advance(count);
    readable_ -= count;
    has_read_ |= count > 0;
    has_grown_ |= count > 0;
    awaits_bytes_ = count == 0;
    return count;
}

std::size_t RingStream::writable() const {
    const std::size_t room = has_ended_ ? file_.ring_bytes() : writer_.room();
    awaits_room_ = room == 0;
    return room;
}

void RingStream::write(Bytes bytes) {
    if (!has_ended_) {
        store(to_client_.data() + writer_.offset(), bytes);
        writer_.advance(bytes.size());
        has_grown_ |= !bytes.empty();
    }
}

void RingStream::flush() {
    if (writer_.publish()) {
        ring_doorbell();
    }
}

bool RingStream::end_turn() {
    if (has_read_ && reader_.release(file_.ring_bytes() / 2)) {
        ring_doorbell();
    }
    return !is_broken_ && ((awaits_bytes_ && !reader_.doorbell().is_asked_for()) ||
                           (awaits_room_ && !writer_.doorbell().is_asked_for()));
}

bool RingStream::take_progress() {
    const std::uint32_t taken = file_.signals().events_taken.load(std::memory_order_relaxed);
    return std::exchange(events_taken_, taken) != taken;
}

void RingStream::tell_reason(std::string_view reason) {
    wire::RingSignals& signals = file_.signals();
    signals.reason_bytes.store(reason.copy(signals.reason.data(), signals.reason.size()),
                               std::memory_order_release);
}

// The client may be writing to its ring just now, so only our own view of that one goes.
void RingStream::shrink() {
    if (has_grown_ && writer_.room() == file_.ring_bytes()) {
        has_grown_ = false;
        file_.discard(to_client_);
        from_client_.discard(0, from_client_.size());
    }
}

bool RingStream::has_news() const {
    return (awaits_bytes_ && (reader_.unread() > 0 || reader_.is_broken())) ||
           (awaits_room_ && writer_.room() > 0);
}

void RingStream::ask_for_doorbell() {
    if (awaits_bytes_) {
        reader_.doorbell().ask();
    }
    if (awaits_room_) {
        writer_.doorbell().ask();
    }
}

// A full socket holds doorbells enough.
void RingStream::ring_doorbell() {
    if (socket_.writable() > 0) {
        socket_.write(object_bytes(std::byte{}));
        socket_.flush();
    }
}

} // namespace trunkline::gateway::native
