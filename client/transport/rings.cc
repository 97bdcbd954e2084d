#include "client/transport/rings.hh"

#include "wire/frame.hh"

#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

namespace trunkline::client {
namespace {

using Way = wire::RingFile::Way;

/// Frames sent with `more` are still published this often, so that the gateway works in parallel.
constexpr std::size_t unpublished_bytes_max = 128 * kib;

/// Records are taken in short rounds, so that the gateway sees progress and refills meanwhile.
constexpr std::size_t round_bytes_max = 256 * kib;

} // namespace

Rings::Rings(wire::RingFile file, SocketStream& socket)
    : file_(std::move(file)), socket_(socket), to_gateway_(file_.map(Way::to_gateway)),
      writer_(file_.cursors(Way::to_gateway), file_.ring_bytes()),
      from_gateway_(std::make_shared<Mapping>(file_.map(Way::to_client))),
      older_(std::make_shared<Lease>(from_gateway_)),
      newer_(std::make_shared<Lease>(from_gateway_)),
      reader_(file_.cursors(Way::to_client), file_.ring_bytes()) {}

MutableBytes Rings::room() {
    if (std::exchange(has_doorbell_failed_, false)) {
        drain_doorbells();
    }
    return {to_gateway_.data() + writer_.offset(),
            socket_.end_reason().empty() ? writer_.room() : 0};
}

void Rings::commit(std::size_t count) {
    writer_.advance(count);
    if (writer_.unpublished() >= unpublished_bytes_max) {
        flush();
    }
}

void Rings::flush() {
    if (writer_.publish()) {
        ring_doorbell();
    }
}

// The ring is read again after the socket, so that what was written before a close is not lost.
bool Rings::read() {
    if (take_in()) {
        return true;
    }
    drain_doorbells();
    return take_in();
}

bool Rings::take_in() {
    take_back_held();
    seen_ = reader_.unread();
    if (has_large_) {
        return gather_large();
    }
    const std::size_t size = next_record_bytes();
    is_broken_ = size > sizeof(wire::RecordHeader) + wire::frame_bytes_max;
    if (is_broken_) {
        return false;
    }
    if (size > in_place_bytes_max()) {
        move_held_aside();
        if (large_.use_count() != 1 || large_capacity_ != std::bit_ceil(size)) {
            large_capacity_ = std::bit_ceil(size);
            large_ = std::make_shared_for_overwrite<std::byte[]>(large_capacity_);
        }
        large_unfilled_ = {large_.get(), size};
        has_large_ = true;
        return gather_large();
    }
    round_end_ = held_ + std::min(file_.ring_bytes() / 4, round_bytes_max);
    if (held_ + size > seen_) {
        release(1);
        return false;
    }
    return true;
}

bool Rings::gather_large() {
    seen_ = reader_.unread();
    Bytes unread(from_gateway_->data() + reader_.offset(), seen_);
    const std::size_t count = move_bytes(unread, large_unfilled_);
    large_unfilled_ = large_unfilled_.subspan(count);
    reader_.advance(count);
    seen_ -= count;
    round_end_ = 0;
    release(1);
    return count > 0;
}

std::size_t Rings::next_record_bytes() const {
    return wire::RecordHeader::wanted_bytes(
        {from_gateway_->data() + reader_.offset(held_), seen_ - std::min(held_, seen_)});
}

std::optional<wire::Record> Rings::next_record() {
    if (has_large_ && large_unfilled_.empty()) {
        has_large_ = false;
        return wire::Record::at(large_.get(), large_);
    }
    if (held_ >= round_end_) {
        return std::nullopt;
    }
    const std::size_t size = next_record_bytes();
    if (held_ + size > seen_ || size > in_place_bytes_max()) {
        return std::nullopt;
    }
    const std::byte* start = from_gateway_->data() + reader_.offset(held_);
    held_ += size;
    return wire::Record::at(start, {newer_, start});
}

// With less than half of the ring held, the next record always has room to come whole.
void Rings::take_back_held() {
    if (held_ == 0) {
        return;
    }
    if (older_.use_count() == 1) {
        give_back(newer_.use_count() == 1 ? held_ : older_bytes_);
        std::swap(older_, newer_);
        older_bytes_ = held_;
    }
    if (held_ >= file_.ring_bytes() / 2) {
        move_held_aside();
    }
}

void Rings::give_back(std::size_t count) {
    if (count > 0) {
        reader_.advance(count);
        held_ -= count;
        release(file_.ring_bytes() / 2);
    }
}

// A program may keep a message while it waits for an answer that is a whole ring further on. Its
// pointers must stay good, so the old mapping becomes a private copy, and the ring is mapped anew.
void Rings::move_held_aside() {
    if (older_.use_count() > 1 || newer_.use_count() > 1) {
        auto fresh = std::make_shared<Mapping>(file_.map(Way::to_client));
        const std::size_t start = reader_.offset();
        const std::size_t wrapped =
            std::max(start + held_, file_.ring_bytes()) - file_.ring_bytes();
        Mapping copy(from_gateway_->size());
        store(copy.data() + start, Bytes(from_gateway_->data() + start, held_));
        store(copy.data(), Bytes(from_gateway_->data(), wrapped));
        from_gateway_->replace_with(std::move(copy));
        from_gateway_ = std::move(fresh);
        older_ = std::make_shared<Lease>(from_gateway_);
        newer_ = std::make_shared<Lease>(from_gateway_);
    }
    older_bytes_ = 0;
    give_back(held_);
}

void Rings::release(std::size_t room_min) {
    if (reader_.release(room_min)) {
        ring_doorbell();
    }
}

bool Rings::prepare_to_sleep(bool wants_input, std::size_t room_bytes) {
    if (wants_input) {
        reader_.doorbell().ask();
    } else {
        drain_doorbells(); // read() has not, and a stale one would end the sleep at once.
    }
    if (room_bytes > 0) {
        flush();
        writer_.doorbell().ask();
    }
    return socket_.end_reason().empty() && !(wants_input && reader_.unread() > seen_) &&
           !(room_bytes > 0 && writer_.room() >= room_bytes);
}

void Rings::drain_doorbells() {
    std::array<std::byte, 256> doorbells;
    while (socket_.read(doorbells) == doorbells.size()) {
    }
}

// A failure must not end the connection here, or a frame that the gateway may have read would be
// sent again. The next write finds the end.
void Rings::ring_doorbell() {
    if (::send(socket_.fd(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        has_doorbell_failed_ = true;
    }
}

} // namespace trunkline::client
