#pragma once

#include "base/memory/mapping.hh"
#include "base/memory/own_lines.hh"

#include <algorithm>
#include <cassert>

namespace trunkline::nic::reliable {

/// Holds a sliding stretch of a stream, addressed by offset.
///
/// A circular buffer would walk through all its memory however little it held. Here the chunk
/// released last is used next, so a short path keeps to a few chunks that stay in the cache.
class ChunkStore {
public:
    explicit ChunkStore(std::size_t capacity_bytes);

    /// The bytes must lie within the capacity, counted from the offset last released.
    void write(std::uint64_t offset, Bytes bytes) {
        while (!bytes.empty()) {
            std::byte*& chunk = slots_[slot_of(offset)];
            if (chunk == nullptr) {
                assert(free_count_ > 0);
                chunk = free_[--free_count_];
            }
            const std::size_t start = offset % chunk_bytes;
            const std::size_t count = std::min(bytes.size(), chunk_bytes - start);
            std::memcpy(chunk + start, bytes.data(), count);
            bytes = bytes.subspan(count);
            offset += count;
        }
    }

    /// What lies together from `offset` on, which must have been written and not released.
    Bytes at(std::uint64_t offset) const {
        return Bytes(slots_[slot_of(offset)], chunk_bytes).subspan(offset % chunk_bytes);
    }

    /// Gives up the bytes below `offset`.
    void release(std::uint64_t offset);

private:
    static constexpr std::size_t chunk_bytes = 32 * kib;

    std::size_t slot_of(std::uint64_t offset) const {
        return (offset / chunk_bytes) & (slots_.size() - 1);
    }

    OwnLinesVector<std::byte*> free_;
    std::size_t free_count_;
    OwnLinesVector<std::byte*> slots_;
    std::uint64_t first_chunk_offset_ = 0;
    Mapping memory_;
};

} // namespace trunkline::nic::reliable
