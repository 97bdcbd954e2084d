#include "dataplane/runtime/batch.hh"

#include "dataplane/runtime/accounts.hh"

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

std::optional<Batch> Batch::narrow(const Picks& picks, TenantQuota& quota) const {
    if (picks.has_all()) {
        return *this;
    }
    BufferRef copy = quota.charge(quota.pool().allocate(bytes_of(picks)));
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

std::optional<Batch> Batch::of(BufferRef buffer) {
    const Bytes bytes = buffer->bytes();
    const auto first = wire::Frame::parse(bytes);
    if (!first) {
        return std::nullopt;
    }
    // Locals, so that they stay in registers.
    const std::string_view topic = first->topic();
    std::uint32_t frames = 0;
    std::uint32_t body_bytes = 0;
    bool has_one_topic = true;
    std::uint8_t flags = 0;
    std::size_t offset = 0;
    while (offset < bytes.size()) {
        const auto frame = wire::Frame::parse(bytes.subspan(offset));
        if (!frame) {
            return std::nullopt;
        }
        has_one_topic &= wire::is_same_topic(frame->topic(), topic);
        flags |= frame->flags();
        // Most frames are like the one before, and then no step waits for a size to be read.
        do {
            ++frames;
            body_bytes += static_cast<std::uint32_t>(frame->body_bytes());
            offset += frame->size();
        } while (offset < bytes.size() && frame->is_repeated_in(bytes.subspan(offset)));
    }
    if (offset != chain_size(buffer.get()) || (buffer->next && frames > 1)) {
        return std::nullopt;
    }
    return Batch{.buffer = std::move(buffer),
                 .frames = frames,
                 .body_bytes = body_bytes,
                 .has_one_topic = has_one_topic,
                 .can_expire = (flags & wire::FrameHeader::expires) != 0,
                 .is_traced = (flags & wire::FrameHeader::traced) != 0};
}

} // namespace trunkline::dataplane
