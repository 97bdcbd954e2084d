#include "nic/reliable/receive_buffer.hh"

namespace trunkline::nic::reliable {
namespace {

constexpr std::size_t word_bits = 64;

/// `count` is from 1 to 64.
std::uint64_t bits(std::size_t first, std::size_t count) {
    return ~std::uint64_t{0} >> (word_bits - count) << first;
}

} // namespace

ReceiveBuffer::ReceiveBuffer(std::size_t capacity_bytes)
    : store_(capacity_bytes), bitmap_(std::bit_ceil(capacity_bytes) / 8) {}

std::size_t ReceiveBuffer::read(MutableBytes into) {
    const std::size_t count = std::min(into.size(), received_ - read_);
    for (MutableBytes rest = into.first(count); !rest.empty();) {
        Bytes held = store_.at(read_);
        const std::size_t moved = move_bytes(held, rest);
        rest = rest.subspan(moved);
        read_ += moved;
    }
    store_.release(read_);
    return count;
}

void ReceiveBuffer::insert_out_of_order(std::uint64_t offset, Bytes bytes) {
    const Range fresh{std::max(offset, received_), offset + bytes.size()};
    if (fresh.empty()) {
        return;
    }
    store_.write(fresh.begin, bytes.last(fresh.size()));
    highest_ = std::max(highest_, fresh.end);
    set_bits(fresh);
    advance_over_bits();
}

void ReceiveBuffer::set_bits(Range offsets) {
    while (!offsets.empty()) {
        const std::size_t first = offsets.begin % word_bits;
        const std::size_t count = std::min(offsets.size(), word_bits - first);
        word_of(offsets.begin) |= bits(first, count);
        offsets.begin += count;
    }
}

void ReceiveBuffer::advance_over_bits() {
    while (received_ < highest_) {
        std::uint64_t& word = word_of(received_);
        const std::size_t first = received_ % word_bits;
        const std::size_t count = std::countr_one(word >> first);
        if (count == 0) {
            return;
        }
        word &= ~bits(first, count);
        received_ += count;
    }
}

std::uint64_t& ReceiveBuffer::word_of(std::uint64_t offset) {
    const std::size_t word_count = bitmap_.size() / sizeof(std::uint64_t);
    return reinterpret_cast<std::uint64_t*>(
        bitmap_.data())[(offset / word_bits) & (word_count - 1)];
}

} // namespace trunkline::nic::reliable
