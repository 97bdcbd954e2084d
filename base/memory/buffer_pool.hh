#pragma once

#include "base/counter.hh"
#include "base/memory/buffer.hh"
#include "base/memory/mapping.hh"
#include "base/memory/own_lines.hh"

#include <boost/intrusive/list.hpp>

#include <array>

namespace trunkline {

/// A fixed amount of memory, handed out as buffers by one thread.
///
/// It is cut into slabs. A slab serves one size, from the whole slab down by halves, and goes back
/// to the common stock when it is empty. What was freed last is used first, while it is in cache.
class BufferPool final : private BufferOwner {
public:
    /// 256 KiB and a sixteenth, so that a body of 2^n bytes and its head fit the class of 2^n.
    static constexpr std::size_t slab_bytes = 272 * kib;
    static constexpr std::size_t capacity_max = slab_bytes - cache_line_bytes;

    explicit BufferPool(std::size_t bytes);
    ~BufferPool();

    /// An empty buffer of at least `capacity`, or null if the pool has none.
    BufferRef allocate(std::size_t capacity);

    /// Buffers whose sizes add up to `size`, none over `segment_bytes`; or null.
    BufferRef allocate_chain(std::size_t size, std::size_t segment_bytes);

    BufferRef copy_of(Bytes bytes);

    /// Any thread may ask.
    std::size_t used_bytes() const { return slabs_used_.get() * slab_bytes; }
    std::size_t total_bytes() const { return slabs_allowed() * slab_bytes; }
    unsigned percent_used() const {
        return static_cast<unsigned>(100 * slabs_used_.get() / slabs_allowed());
    }
    bool is_fuller_than(unsigned percent) const { return percent_used() > percent; }

    void prefer_huge_pages() const { memory_.prefer_huge_pages(); }

    /// Does without that much, which is in use elsewhere. Call it regularly: the pages of a slab go
    /// back to the kernel only once it is empty, and a few at a time.
    void do_without(std::size_t bytes);

private:
    static constexpr unsigned size_classes = 10;
    static constexpr std::uint8_t never_used = size_classes;

    struct FreeBlock {
        FreeBlock* next;
    };
    struct Slab : boost::intrusive::list_base_hook<> {
        FreeBlock* free = nullptr;
        std::uint16_t blocks_used = 0;
        std::uint16_t blocks_carved = 0;
        bool is_touched = false;
        std::uint8_t size_class = never_used; // The slab has 2^size_class blocks.

        bool is_full() const { return blocks_used == 1U << size_class; }
    };
    using SlabList = boost::intrusive::list<Slab, boost::intrusive::constant_time_size<false>>;

    std::byte* start_of(const Slab& slab) const {
        return memory_.data() + (&slab - slabs_.data()) * slab_bytes;
    }
    std::size_t slabs_allowed() const {
        return std::max<std::size_t>(slabs_.size() - slabs_lent_.get(), slabs_used_.get());
    }
    void reclaim(Buffer& buffer) override;

    Mapping memory_;
    OwnLinesVector<Slab> slabs_;
    SlabList empty_; // Those that have pages come first.
    std::array<SlabList, size_classes> part_used_;
    Counter slabs_used_;
    Counter slabs_lent_;
    std::size_t slabs_touched_ = 0;
};

} // namespace trunkline
