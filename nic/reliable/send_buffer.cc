#include "nic/reliable/send_buffer.hh"

namespace trunkline::nic::reliable {

SendBuffer::SendBuffer(std::size_t capacity_bytes)
    : capacity_bytes_(capacity_bytes), store_(capacity_bytes), lost_(capacity_bytes / kib) {}

Range SendBuffer::take_lost(std::size_t bytes_max) {
    Range& front = lost_.front();
    const Range taken{front.begin, std::min(front.end, front.begin + bytes_max)};
    front.begin = taken.end;
    skip_received();
    return taken;
}

void SendBuffer::note_lost(Range offsets) {
    offsets.begin = std::max(offsets.begin, received_);
    if (offsets.empty()) {
        return;
    }
    if (!lost_.empty()) {
        Range& last = lost_.back();
        const bool touches_last = offsets.begin <= last.end && last.begin <= offsets.end;
        // With no room for another range, sending too much again is the safe way out.
        if (touches_last || lost_.is_full()) {
            last = {std::min(last.begin, offsets.begin), std::max(last.end, offsets.end)};
            return;
        }
    }
    lost_.push(offsets);
}

void SendBuffer::handle_progress(std::uint64_t received, std::uint64_t limit) {
    assert(received <= sent_ && sent_ <= std::min(written_, limit_));
    limit_ = std::max(limit_, limit);
    received_ = std::max(received_, received);
    store_.release(received_);
    skip_received();
}

void SendBuffer::skip_received() {
    for (; !lost_.empty(); lost_.pop()) {
        Range& front = lost_.front();
        front.begin = std::max(front.begin, received_);
        if (!front.empty()) {
            return;
        }
    }
}

} // namespace trunkline::nic::reliable
