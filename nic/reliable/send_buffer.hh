#pragma once

#include "base/memory/buffer.hh"
#include "nic/reliable/chunk_store.hh"
#include "nic/reliable/circular_buffer.hh"
#include "nic/reliable/packet.hh"

namespace trunkline::nic::reliable {

/// The bytes that were written and have not yet arrived in order, and which of them go out next.
///
/// Bytes that are lent stay in their owner's buffer. Only small writes are copied here.
class SendBuffer {
public:
    /// As TCP_NOTSENT_LOWAT: what waits here can no longer be overtaken by something more urgent.
    static constexpr std::size_t unsent_bytes_max = 128 * kib;
    static constexpr std::size_t unsent_bytes_min = 4 * kib;

    explicit SendBuffer(std::size_t capacity_bytes);
    ~SendBuffer() { return_loans(); }

    std::size_t writable() const {
        return std::min(received_ + capacity_bytes_, write_limit_) - written_;
    }

    /// How much may wait unsent, within the bounds above. Room that writable() has shown stays.
    void allow_unsent(std::size_t bytes) {
        unsent_bytes_allowed_ = std::clamp(bytes, unsent_bytes_min, unsent_bytes_max);
        raise_write_limit();
    }

    void write(Bytes bytes) {
        store_.write(written_, bytes);
        written_ += bytes.size();
    }

    /// As write(), but it may hold `owner` until the bytes have arrived.
    void lend(Bytes bytes, const BufferRef& owner);
    /// Returns all that was lent, and keeps copies.
    void copy_loans();
    /// Nothing can be sent after this.
    void return_loans() { return_loans_below(UINT64_MAX); }

    bool has_lost() const { return !lost_.empty(); }
    bool has_sendable() const { return has_lost() || sent_ < std::min(written_, limit_); }
    bool is_blocked_by_peer() const { return sent_ == limit_ && written_ > sent_; }
    Range outstanding() const { return {received_, sent_}; }
    std::uint64_t limit() const { return limit_; }

    Range take_unsent(std::size_t bytes_max) {
        const Range taken{sent_, std::min({sent_ + bytes_max, written_, limit_})};
        sent_ = taken.end;
        raise_write_limit();
        return taken;
    }

    /// Only if has_lost().
    Range take_lost(std::size_t bytes_max);

    /// Where they lie, or if they do not lie together, copied to `spare`.
    Bytes bytes_at(Range offsets, MutableBytes spare) const;
    void note_lost(Range offsets);

    /// `received` must not exceed what was sent. Stale values do no harm.
    void handle_progress(std::uint64_t received, std::uint64_t limit);

private:
    struct Loan {
        Range offsets;
        const std::byte* data;
        Buffer* owner; // Counted.
    };

    void raise_write_limit() {
        write_limit_ = std::max(write_limit_, sent_ + unsent_bytes_allowed_);
    }
    Bytes piece_at(Range offsets) const;
    void return_loans_below(std::uint64_t offset);
    void skip_received();

    std::uint64_t received_ = 0;
    std::uint64_t sent_ = 0;
    std::uint64_t written_ = 0;
    std::uint64_t limit_ = window_bytes_min;
    std::uint64_t write_limit_ = unsent_bytes_min;
    std::size_t unsent_bytes_allowed_ = unsent_bytes_min;
    std::size_t capacity_bytes_;
    ChunkStore store_;
    CircularBuffer<Loan> loans_;
    CircularBuffer<Range> lost_; // The front one is never empty, nor below `received_`.
};

} // namespace trunkline::nic::reliable
