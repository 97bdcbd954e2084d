#pragma once

#include "base/byte_stream.hh"
#include "base/memory/buffer.hh"
#include "base/memory/mapping.hh"
#include "wire/client_protocol.hh"

#include <algorithm>

namespace trunkline::edge::native {

/// Writes one record at a time, as far as a stream takes it. Its head is copied, and its frames
/// leave from the buffers that they are in.
class RecordWriter {
public:
    bool is_idle() const { return head_.empty() && !frames_.buffer; }
    bool holds_head() const { return !head_.empty(); }
    bool holds_frames() const { return frames_.buffer != nullptr; }

    /// `frames_bytes` more of the body must be given to append().
    void begin(wire::RecordKind kind, std::uint32_t id, std::initializer_list<Bytes> body,
               std::size_t frames_bytes = 0) {
        std::byte* const body_start = memory_.data() + sizeof(wire::RecordHeader);
        std::byte* end = body_start;
        for (const Bytes part : body) {
            end = store(end, part);
        }
        store(memory_.data(),
              wire::RecordHeader{static_cast<std::uint32_t>(end - body_start + frames_bytes), id,
                                 kind});
        head_ = {memory_.data(), end};
    }

    /// They go on through the buffer's chain. Without begin(), they are a whole record.
    void append(Slice frames) { frames_ = std::move(frames); }
    void drop_frames() { frames_ = {}; }

    /// Writes the next part, and returns its size: 0 if the stream is full.
    std::size_t write_to(ByteStream& stream) {
        Bytes& part = head_.empty() ? frames_.bytes : head_;
        const std::size_t count = std::min(part.size(), stream.writable());
        if (count > 0) {
            stream.write(part.first(count));
            part = part.subspan(count);
            if (frames_.buffer && frames_.bytes.empty()) {
                frames_ = Slice::whole(frames_.buffer->next);
            }
        }
        return count;
    }

private:
    Mapping memory_{sizeof(wire::RecordHeader) + wire::request_bytes_max};
    Bytes head_;
    Slice frames_;
};

} // namespace trunkline::edge::native
