#pragma once

#include "base/bytes.hh"

#include <cassert>

namespace trunkline {

/// A reliable, ordered stream of bytes. No call blocks or allocates, and one thread uses it at a
/// time.
class ByteStream {
public:
    ByteStream() = default;
    ByteStream(const ByteStream&) = delete;
    ByteStream& operator=(const ByteStream&) = delete;
    virtual ~ByteStream() = default;

    /// Copies out bytes that have arrived, and returns how many: 0 only if there are none. It may
    /// overwrite the rest of `into`.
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

/// A byte stream that lets a cipher work in its buffers, which saves a copy each way.
class BufferedStream : public virtual ByteStream {
public:
    /// Room for writable() bytes. What is put there counts as written after commit().
    virtual std::byte* claim() = 0;
    virtual void commit(std::size_t size) = 0;

    /// The next bytes that read() would give, if they are in a buffer. They stay until skip().
    virtual Bytes peek() const { return {}; }
    virtual void skip(std::size_t /*size*/) {}

    void write(Bytes bytes) override {
        assert(bytes.size() <= writable());
        store(claim(), bytes);
        commit(bytes.size());
    }
};

inline constexpr std::string_view closed_by_peer = "closed by the other end";

} // namespace trunkline
