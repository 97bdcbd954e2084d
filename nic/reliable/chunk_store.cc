#include "nic/reliable/chunk_store.hh"

#include <utility>

namespace trunkline::nic::reliable {

// Two chunks more than the capacity, since the stretch may start and end in mid-chunk.
ChunkStore::ChunkStore(std::size_t capacity_bytes)
    : free_(capacity_bytes / chunk_bytes + 2), free_count_(free_.size()),
      slots_(std::bit_ceil(free_.size())), memory_(free_.size() * chunk_bytes) {
    for (std::size_t i = 0; i < free_.size(); ++i) {
        free_[free_.size() - 1 - i] = memory_.data() + i * chunk_bytes;
    }
}

void ChunkStore::release(std::uint64_t offset) {
    for (; first_chunk_offset_ + chunk_bytes <= offset; first_chunk_offset_ += chunk_bytes) {
        if (std::byte* const chunk = std::exchange(slots_[slot_of(first_chunk_offset_)], nullptr)) {
            free_[free_count_++] = chunk;
        }
    }
}

} // namespace trunkline::nic::reliable
