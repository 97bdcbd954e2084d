#include "dataplane/runtime/batch.hh"

#include "dataplane/runtime/accounts.hh"

namespace trunkline::dataplane {

void Picks::append(const Picks& more) {
    for (std::size_t index = 0; index < more.extents(); ++index) {
        append(more[index]);
    }
    frames_ += more.frames_;
}

Picks Picks::either(const Picks& a, const Picks& b) {
    Picks both(a.earlier_.get_allocator().resource());
    for (std::size_t in_a = 0, in_b = 0; in_a < a.extents() || in_b < b.extents();) {
        const bool is_from_a =
            in_b == b.extents() || (in_a < a.extents() && a[in_a].begin < b[in_b].begin);
        if (const Extent next = is_from_a ? a[in_a++] : b[in_b++]; next.end > both.end()) {
            both.append({std::max(next.begin, both.end()), next.end});
        }
    }
    return both;
}

Batch::Span Batch::span_at(std::uint32_t offset) const {
    if (offset >= buffer->size) {
        return {{offset}};
    }
    Span span{{offset}, frame_at(offset).topic()};
    if (has_one_topic && offset == 0) {
        return {{0, bytes(), frames}, span.topic};
    }
    while (span.end() < buffer->size) {
        const wire::Frame frame = frame_at(span.end());
        if (!wire::is_same_topic(frame.topic(), span.topic)) {
            break;
        }
        span.bytes += static_cast<std::uint32_t>(frame.size());
        ++span.frames;
    }
    return span;
}

std::optional<Batch> Batch::narrow(const Picks& picks, TenantQuota& quota) const {
    if (picks.bytes() == bytes()) {
        return *this;
    }
    BufferRef copy = quota.charge(quota.pool().allocate(picks.bytes()));
    if (!copy) {
        return std::nullopt;
    }
    for (std::size_t index = 0; index < picks.extents(); ++index) {
        const auto [begin, end] = picks[index];
        store(copy->extend(end - begin).data(), buffer->bytes().subspan(begin, end - begin));
    }
    return of(std::move(copy));
}

std::optional<Batch> Batch::copy_of(Bytes frames, TenantQuota& quota) {
    BufferRef copy =
        quota.charge(quota.pool().allocate_chain(frames.size(), wire::payload_bytes_max));
    for (Buffer* part = copy.get(); part != nullptr; part = part->next.get()) {
        move_bytes(frames, {part->data, part->size});
    }
    return copy ? of(std::move(copy)) : std::nullopt;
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
                 .is_traced = (flags & wire::FrameHeader::traced) != 0,
                 .is_repeatable = (flags & wire::FrameHeader::repeatable) != 0,
                 .has_retained = (flags & wire::FrameHeader::retained) != 0};
}

} // namespace trunkline::dataplane
