#include "dataplane/core/batch.hh"

namespace trunkline::dataplane {

std::optional<Batch> Batch::of(wire::BufferRef buffer) {
    std::size_t size = 0;
    for (const wire::Buffer* part = buffer.get(); part != nullptr; part = part->next.get()) {
        size += part->size;
    }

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
