#pragma once

#include "nic/reliable/chunk_store.hh"
#include "nic/reliable/packet.hh"

namespace trunkline::nic::reliable {

/// Puts a stream's bytes back in order.
///
/// Bytes beyond a hole are noted in a bitmap, so any number of holes costs the same. Bytes that
/// arrive in order never touch it.
class ReceiveBuffer {
public:
    explicit ReceiveBuffer(std::size_t capacity_bytes);

    /// The bytes must end within the capacity, counted from offset_read().
    void insert(std::uint64_t offset, Bytes bytes) {
        if (offset == received_ && highest_ == received_) [[likely]] {
            store_.write(offset, bytes);
            received_ += bytes.size();
            highest_ = received_;
        } else {
            insert_out_of_order(offset, bytes);
        }
    }

    std::size_t read(MutableBytes into);

    /// Whether it holds nothing, and `offset` is the next to be read.
    bool is_waiting_at(std::uint64_t offset) const { return offset == read_ && highest_ == read_; }

    /// The bytes that it is waiting for went straight to the reader.
    void pass(std::size_t size) {
        received_ = highest_ = read_ += size;
        store_.release(read_);
    }

    bool has_readable() const { return read_ < received_; }
    std::uint64_t offset_read() const { return read_; }
    std::uint64_t offset_received() const { return received_; }
    std::uint64_t offset_highest() const { return highest_; }

private:
    void insert_out_of_order(std::uint64_t offset, Bytes bytes);
    void set_bits(Range offsets);
    void advance_over_bits();
    std::uint64_t& word_of(std::uint64_t offset);

    std::uint64_t read_ = 0;
    std::uint64_t received_ = 0;
    std::uint64_t highest_ = 0;
    ChunkStore store_;
    Mapping bitmap_; // Circular, with one bit per byte; clear below `received_`.
};

} // namespace trunkline::nic::reliable
