#pragma once

// A ring of bytes between two processes, with one writer and one reader. Each end keeps its own
// count, and believes of the other's only what fits the ring: whatever the shared words hold, no
// offset leaves the ring.

#include "base/bytes.hh"

#include <atomic>

namespace trunkline::wire {

/// One end's word that it is about to sleep, so that the other pays for a wake-up only then.
class Doorbell {
public:
    /// Look for news once more after this, and only then sleep.
    void ask() {
        is_wanted_.store(1, std::memory_order_relaxed);
        std::atomic_thread_fence(std::memory_order_seq_cst);
    }
    bool is_asked_for() const { return is_wanted_.load(std::memory_order_relaxed) != 0; }

    /// After a count has moved: true, once, if the sleeper must be woken. With the fence in ask(),
    /// either this sees the request or the sleeper sees the count.
    bool take_request() {
        std::atomic_thread_fence(std::memory_order_seq_cst);
        return is_asked_for() && is_wanted_.exchange(0, std::memory_order_relaxed) != 0;
    }

private:
    std::atomic<std::uint32_t> is_wanted_;
};

/// Two cache lines apart, since processors fetch lines in pairs.
struct RingCursors {
    alignas(2 * cache_line_bytes) std::atomic<std::uint64_t> written;
    alignas(2 * cache_line_bytes) std::atomic<std::uint64_t> read;
    alignas(2 * cache_line_bytes) Doorbell for_reader;
    alignas(2 * cache_line_bytes) Doorbell for_writer;
};
static_assert(sizeof(RingCursors) == 512 && std::atomic<std::uint64_t>::is_always_lock_free);

class RingWriter {
public:
    /// `capacity` is a power of two.
    RingWriter(RingCursors& cursors, std::size_t capacity)
        : cursors_(cursors), capacity_(capacity) {}

    /// None while the reader's count makes no sense.
    std::size_t room() const {
        const std::uint64_t used = used_bytes();
        return used <= capacity_ ? capacity_ - used : 0;
    }
    bool is_broken() const { return used_bytes() > capacity_; }

    std::size_t offset() const { return written_ & (capacity_ - 1); }
    void advance(std::size_t count) { written_ += count; }
    std::size_t unpublished() const { return written_ - published_; }

    /// Shows the reader all that was written. True if it must be woken.
    bool publish() {
        if (written_ == published_) {
            return false;
        }
        published_ = written_;
        cursors_.written.store(written_, std::memory_order_release);
        return cursors_.for_reader.take_request();
    }

    Doorbell& doorbell() const { return cursors_.for_writer; }

private:
    std::uint64_t used_bytes() const {
        return written_ - cursors_.read.load(std::memory_order_acquire);
    }

    RingCursors& cursors_;
    std::size_t capacity_;
    std::uint64_t written_ = 0;
    std::uint64_t published_ = 0;
};

class RingReader {
public:
    RingReader(RingCursors& cursors, std::size_t capacity)
        : cursors_(cursors), capacity_(capacity) {}

    /// None while the writer's count makes no sense.
    std::size_t unread() const {
        const std::uint64_t claimed = claimed_bytes();
        return claimed <= capacity_ ? claimed : 0;
    }
    bool is_broken() const { return claimed_bytes() > capacity_; }

    std::size_t offset(std::size_t ahead = 0) const { return (read_ + ahead) & (capacity_ - 1); }
    void advance(std::size_t count) { read_ += count; }

    /// Gives the writer back all that was read. True if it must be woken, which is worth while once
    /// it has `room_min`.
    bool release(std::size_t room_min) {
        cursors_.read.store(read_, std::memory_order_release);
        return capacity_ - unread() >= room_min && cursors_.for_writer.take_request();
    }

    Doorbell& doorbell() const { return cursors_.for_reader; }

private:
    std::uint64_t claimed_bytes() const {
        return cursors_.written.load(std::memory_order_acquire) - read_;
    }

    RingCursors& cursors_;
    std::size_t capacity_;
    std::uint64_t read_ = 0;
};

} // namespace trunkline::wire
