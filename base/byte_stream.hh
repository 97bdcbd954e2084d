#pragma once

#include "base/bytes.hh"

namespace trunkline {

/// A reliable, ordered stream of bytes. No call blocks or allocates, and one thread uses it at a
/// time.
class ByteStream {
public:
    ByteStream() = default;
    ByteStream(const ByteStream&) = delete;
    ByteStream& operator=(const ByteStream&) = delete;
    virtual ~ByteStream() = default;

    /// Copies out bytes that have arrived, and returns how many: 0 only if there are none.
    virtual std::size_t read(MutableBytes into) = 0;

    /// How much write() takes now. While the stream is open, only write() lowers it.
    virtual std::size_t writable() const = 0;

    /// Takes all of `bytes`, which must fit writable(). An ended stream discards them.
    virtual void write(Bytes bytes) = 0;

    /// Starts sending what was written.
    virtual void flush() = 0;

    /// Why the stream ended, or empty while it is open. Bytes that arrived before the end can
    /// still be read, so ask only after read() has returned 0.
    virtual std::string_view end_reason() const = 0;
};

inline constexpr std::string_view closed_by_peer = "closed by the other end";

} // namespace trunkline
