#include "dataplane/core/batch.hh"

#include "dataplane/core/accounts.hh"

namespace trunkline::dataplane {

void Picks::pick(std::uint32_t first, std::uint32_t count) {
    if (count == batch_frames_ || has_all()) {
        count_ = batch_frames_;
        return;
    }
    is_picked_.resize(batch_frames_);
    for (std::uint32_t index = first; index < first + count; ++index) {
        count_ += is_picked_[index] ? 0 : 1;
        is_picked_[index] = true;
    }
}

std::size_t Batch::bytes_of(const Picks& picks) const {
    std::size_t bytes = 0;
    for_each([&](const wire::Frame& frame, std::uint32_t index) {
        bytes += picks.has(index) ? frame.size() : 0;
    });
    return bytes;
}

std::optional<Batch> Batch::narrow(const Picks& picks, Purse& purse) const {
    if (picks.has_all()) {
        return *this;
    }
    wire::BufferRef copy = purse.charge(purse.pool().allocate(bytes_of(picks)));
    if (!copy) {
        return std::nullopt;
    }
    const std::byte* start = buffer->data;
    for_each([&](const wire::Frame& frame, std::uint32_t index) {
        if (picks.has(index)) {
            store(copy->extend(frame.size()).data(), Bytes(start, frame.size()));
        }
        start += frame.size();
    });
    return of(std::move(copy));
}

std::optional<Batch> Batch::of(wire::BufferRef buffer) {
    const std::size_t size = wire::chain_size(buffer.get());
    Batch batch{std::move(buffer)};
    const Bytes bytes = batch.buffer->bytes();
    std::string_view first_topic;
    std::size_t offset = 0;
    while (offset < bytes.size()) {
        const auto frame = wire::Frame::parse(bytes.subspan(offset));
        if (!frame) {
            return std::nullopt;
        }
        if (batch.frames++ == 0) {
            first_topic = frame->topic();
        } else if (frame->topic() != first_topic) {
            batch.has_one_topic = false;
        }
        batch.is_traced |= frame->is_traced();
        batch.can_expire |= frame->can_expire();
        batch.body_bytes += static_cast<std::uint32_t>(frame->body_bytes());
        offset += frame->size();
    }
    if (batch.frames == 0 || offset != size || (batch.is_chain() && batch.frames > 1)) {
        return std::nullopt;
    }
    return batch;
}

} // namespace trunkline::dataplane
