#pragma once

#include "base/byte_stream.hh"
#include "base/memory/buffer.hh"

namespace trunkline::nic {

/// Told that a stream has news: bytes to read, room to write, an end, or its release. It is called
/// from inside the driver's poll, so it should only note that there is work.
class Waker {
public:
    virtual void wake() = 0;

protected:
    ~Waker() = default;
};

/// Memory that a stream's next bytes belong in. It too is called from inside the driver's poll.
class StreamSink {
public:
    /// Empty if it takes nothing now. The stream may write there and then not call fill().
    virtual MutableBytes room() = 0;
    virtual void fill(std::size_t size) = 0;

protected:
    ~StreamSink() = default;
};

/// A byte stream that one worker drives, on io_uring or on DPDK.
///
/// Its memory is reserved and freed on another thread. In between, its worker calls start(), uses
/// it, calls close(), and keeps it until is_released().
class alignas(cache_line_bytes) Stream : public virtual ByteStream {
public:
    struct Packets {
        std::uint64_t sent = 0;
        std::uint64_t lost = 0;
    };

    virtual void start(Waker& waker) = 0;

    /// From now on, the stream may put bytes in `sink` as they arrive, when read() has none.
    virtual void deliver_to(StreamSink& /*sink*/) {}

    /// As write(), but it may hold `owner` until the bytes have arrived or it is closed, and make
    /// no copy.
    virtual void lend(Bytes bytes, const BufferRef& /*owner*/) { write(bytes); }

    /// So far. It may cost a system call.
    virtual Packets packets() const = 0;

    /// Lets no more wait unsent than the path carries in a few milliseconds, and returns the path's
    /// rate in bytes per second. Call it now and then while writing. It may cost system calls.
    virtual double follow_rate() = 0;

    /// Ends the stream at once. Bytes that were flushed go out only if that needs no waiting.
    virtual void close() = 0;

    /// True once the stream is closed and neither the kernel nor the driver refers to it.
    virtual bool is_released() const = 0;

    // A stream may have narrow buffers while it has little to do. It starts with wide ones.
    /// The memory that it always takes, and what the wide buffers add.
    virtual std::size_t narrow_bytes() const { return 0; }
    virtual std::size_t wide_bytes() const { return 0; }
    virtual void widen() {}
    /// True once the wide buffers are given back. Until then, call it again now and then.
    virtual bool narrow() { return true; }
};

} // namespace trunkline::nic
