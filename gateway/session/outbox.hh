#pragma once

#include "base/byte_stream.hh"
#include "base/memory/scratch.hh"
#include "gateway/session/text.hh"

#include <cassert>
#include <optional>
#include <utility>

namespace trunkline::gateway {

/// The messages that a client has yet to be sent. A protocol writes them whole, each after
/// a begin(). Heads and small bodies are copied; one large body at a time leaves from its own
/// buffers.
class Outbox {
public:
    /// Either is room for one message with the largest head that there can be, and a farewell.
    bool has_room_for_frame() const { return !large_ && end_ < frames_bytes_; }
    bool has_room_for_reply() const { return end_ < replies_bytes_max; }

    bool empty() const { return end_ == 0 && !large_; }
    bool holds_body() const { return large_.has_value(); }

    void begin() {
        message_at_ = end_;
        large_bytes_ = 0;
    }
    /// Puts a head in front of the open message, for a framing that must know its size.
    void prepend(Bytes head);

    MutableBytes extend(std::size_t count) {
        assert(count <= capacity - end_);
        memory_.touch(end_ + count);
        return {memory_.data() + std::exchange(end_, end_ + count), count};
    }
    void add(Bytes bytes) { store(extend(bytes.size()).data(), bytes); }
    void add(std::string_view text) { add(bytes_of(text)); }
    /// Inline, since most of the texts are short constants, which then take no call to copy.
    [[gnu::always_inline]] void add_all(const auto&... texts) {
        std::byte* to = extend((std::string_view(texts).size() + ...)).data();
        ((to = store(to, bytes_of(texts))), ...);
    }
    void add(Recoder text);

    /// Once in a message that had room for a frame. `size` is what it has in that coding.
    void add_body(Body body, Coding coding, std::size_t size);
    void add_body(Body body) { add_body(body, Coding::bytes, body.size()); }

    /// Of the open message: what has been copied, and the size of all of it.
    MutableBytes copied() const { return {memory_.data() + message_at_, end_ - message_at_}; }
    std::size_t message_bytes() const { return end_ - message_at_ + large_bytes_; }

    /// Writes as much as the stream takes, and returns how much that was.
    std::size_t write_to(ByteStream& stream, std::size_t bytes_max = SIZE_MAX);
    void clear();

    /// For a stream with narrow buffers, it gathers fewer frames at a time.
    void set_narrow(bool is_narrow) { frames_bytes_ = is_narrow ? 2 * kib : frames_bytes_max; }
    std::size_t grown_bytes() const { return memory_.grown_bytes(); }
    void shrink() {
        if (empty()) {
            memory_.shrink();
        }
    }

private:
    static constexpr std::size_t capacity = mib;
    static constexpr std::size_t frames_bytes_max = 32 * kib;
    static constexpr std::size_t replies_bytes_max = 256 * kib;
    static constexpr std::size_t copied_body_bytes_max = 4 * kib;

    struct Large {
        std::size_t at; // Where in the memory it belongs.
        BufferRef buffer;
        Recoder recoder;
        Bytes piece;
    };

    Scratch memory_{capacity};
    std::size_t frames_bytes_ = frames_bytes_max;
    std::size_t written_ = 0;
    std::size_t end_ = 0;
    std::size_t message_at_ = 0;
    std::size_t large_bytes_ = 0; // If the large body is the open message's.
    std::optional<Large> large_;
};

} // namespace trunkline::gateway
