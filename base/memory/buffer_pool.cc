#include "base/memory/buffer_pool.hh"

#include "base/memory/sanitizers.hh"

#include <algorithm>
#include <cassert>

namespace trunkline {

static_assert(sizeof(Buffer) <= cache_line_bytes);

BufferPool::BufferPool(std::size_t bytes) : memory_(bytes), slabs_(bytes / slab_bytes) {
    empty_.insert(empty_.end(), slabs_.begin(), slabs_.end());
}

BufferPool::~BufferPool() {
    for (const Slab& slab : slabs_) {
        if (slab.size_class != never_used) {
            sanitizers::unpoison(start_of(slab), slab_bytes);
        }
    }
}

BufferRef BufferPool::allocate(std::size_t capacity) {
    assert(capacity <= capacity_max);
    const std::size_t blocks_that_fit = slab_bytes / (capacity + cache_line_bytes);
    const unsigned size_class =
        std::min<unsigned>(std::bit_width(blocks_that_fit), size_classes) - 1;
    SlabList& part_used = part_used_[size_class];
    if (part_used.empty()) {
        if (slabs_used_.get() == slabs_allowed()) {
            return nullptr;
        }
        part_used.splice(part_used.begin(), empty_, empty_.begin());
        part_used.front().size_class = static_cast<std::uint8_t>(size_class);
        slabs_used_.add();
        slabs_touched_ += std::exchange(part_used.front().is_touched, true) ? 0 : 1;
    }

    Slab& slab = part_used.front();
    assert(slab.size_class == size_class && !slab.is_full());
    const std::size_t block_bytes = slab_bytes >> size_class;
    std::byte* block = nullptr;
    if (slab.free != nullptr) {
        block = reinterpret_cast<std::byte*>(std::exchange(slab.free, slab.free->next));
    } else {
        block = start_of(slab) + slab.blocks_carved++ * block_bytes;
    }
    sanitizers::unpoison(block, block_bytes);
    ++slab.blocks_used;
    if (slab.is_full()) {
        part_used.pop_front();
    }
    return new (block)
        Buffer{.data = block + cache_line_bytes,
               .capacity = static_cast<std::uint32_t>(block_bytes - cache_line_bytes),
               .owner = this};
}

BufferRef BufferPool::allocate_chain(std::size_t size, std::size_t segment_bytes) {
    if (used_bytes() + size > total_bytes()) {
        return nullptr;
    }
    BufferRef head;
    for (BufferRef* link = &head; size > 0; link = &(*link)->next) {
        const std::size_t part = std::min(size, segment_bytes);
        *link = allocate(part);
        if (!*link) {
            return nullptr;
        }
        size -= (*link)->extend(part).size();
    }
    return head;
}

BufferRef BufferPool::copy_of(Bytes bytes) {
    BufferRef copy = allocate(bytes.size());
    if (copy) {
        store(copy->extend(bytes.size()).data(), bytes);
    }
    return copy;
}

void BufferPool::do_without(std::size_t bytes) {
    constexpr int slabs_at_once = 8;
    slabs_lent_.set(std::min(bytes / slab_bytes, slabs_.size() - 1));
    for (int i = 0; i < slabs_at_once && slabs_touched_ > slabs_allowed(); ++i) {
        Slab& slab = empty_.front();
        assert(slab.is_touched);
        memory_.discard(start_of(slab) - memory_.data(), slab_bytes);
        slab.is_touched = false;
        --slabs_touched_;
        empty_.splice(empty_.end(), empty_, empty_.begin());
    }
}

void BufferPool::reclaim(Buffer& buffer) {
    Slab& slab = slabs_[(reinterpret_cast<std::byte*>(&buffer) - memory_.data()) / slab_bytes];
    // The free list overwrites `data`, so a double free shows.
    assert(buffer.data == reinterpret_cast<std::byte*>(&buffer) + cache_line_bytes);
    SlabList& part_used = part_used_[slab.size_class];
    if (slab.is_full()) {
        part_used.push_front(slab);
    }
    slab.free = new (&buffer) FreeBlock{slab.free};
    sanitizers::poison(slab.free + 1, (slab_bytes >> slab.size_class) - sizeof(FreeBlock));
    if (--slab.blocks_used == 0) {
        slab.free = nullptr;
        slab.blocks_carved = 0;
        empty_.splice(empty_.begin(), part_used, part_used.iterator_to(slab));
        slabs_used_.set(slabs_used_.get() - 1);
    }
}

} // namespace trunkline
