#pragma once

#include "base/memory/mapping.hh"

#include <cassert>

namespace trunkline::nic::reliable {

/// A bounded queue whose items keep the position at which they were pushed. It cycles through no
/// more of its memory than its longest backlog has needed.
template <typename Item>
    requires std::is_trivially_copyable_v<Item>
class CircularBuffer {
public:
    explicit CircularBuffer(std::size_t capacity_min)
        : capacity_(std::bit_ceil(capacity_min)), memory_(capacity_ * sizeof(Item)) {}

    std::uint64_t front_position() const { return front_; }
    std::uint64_t end_position() const { return end_; }
    std::size_t capacity() const { return capacity_; }
    bool empty() const { return front_ == end_; }
    bool is_full() const { return end_ - front_ == capacity_; }

    Item& operator[](std::uint64_t position) { return items()[position & mask_]; }
    const Item& operator[](std::uint64_t position) const { return items()[position & mask_]; }
    Item& front() { return (*this)[front_]; }
    Item& back() { return (*this)[end_ - 1]; }

    /// It must not be full.
    void push(const Item& item) {
        if (end_ - front_ > mask_) [[unlikely]] {
            widen();
        }
        (*this)[end_++] = item;
    }

    void pop() { ++front_; }

private:
    Item* items() const { return reinterpret_cast<Item*>(memory_.data()); }

    /// With two copies side by side, each item is found whatever the next bit of its position.
    void widen() {
        assert(!is_full());
        const std::size_t count = mask_ + 1;
        std::memcpy(items() + count, items(), count * sizeof(Item));
        mask_ += count;
    }

    std::uint64_t front_ = 0;
    std::uint64_t end_ = 0;
    std::size_t mask_ = 0;
    std::size_t capacity_;
    Mapping memory_;
};

} // namespace trunkline::nic::reliable
