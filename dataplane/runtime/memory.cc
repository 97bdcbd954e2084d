#include "dataplane/runtime/memory.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t header_pool_bytes = 32 * mib;
constexpr std::size_t node_bytes_max = 64 * kib;
/// A stream is busy if it moves this much in a period.
constexpr std::size_t busy_bytes_min = 32 * kib;

} // namespace

// Nearly every node stands for a buffer and is smaller than the smallest one, so node space as
// large as the pools is not outgrown. Only the part in use is ever touched.
Memory::Memory(std::size_t bytes)
    : published(bytes / 2), received(bytes / 2), headers(header_pool_bytes), bytes_(bytes),
      node_space_(bytes), node_arena_(node_space_.data(), node_space_.size()),
      node_pool_({.max_blocks_per_chunk = 1024, .largest_required_pool_block = node_bytes_max},
                 &node_arena_) {
    published.prefer_huge_pages();
    received.prefer_huge_pages();
}

void Memory::on_tick() {
    const std::size_t taken = std::min(connection_bytes(), bytes_ / 4 * 3);
    published.do_without(taken / 2);
    received.do_without(taken / 2);
}

void Footprint::set(std::size_t bytes) {
    if (bytes != bytes_) {
        memory_.connection_bytes_.add(bytes - std::exchange(bytes_, bytes));
    }
}

void Footprint::set_wide(std::size_t bytes) {
    const std::size_t more = bytes - std::exchange(wide_bytes_, bytes);
    memory_.wide_bytes_.add(more);
    memory_.connection_bytes_.add(more);
}

void Footprint::release() {
    set(0);
    set_wide(0);
}

void Footprint::note_moved(std::size_t bytes, Time now) {
    if (now - counted_since_ > period) {
        counted_since_ = now;
        moved_bytes_ = 0;
    }
    moved_bytes_ += bytes;
    if (moved_bytes_ >= busy_bytes_min) {
        busy_until_ = now + period;
    }
}

// Clients leave some for the lanes, which every tenant needs.
void Footprint::try_to_widen() {
    const std::size_t bytes = stream_.wide_bytes();
    const std::size_t bytes_max = memory_.bytes_ / (rank_ == Rank::lane ? 8 : 12);
    if (is_wide() ? std::exchange(is_narrowing_, false)
                  : memory_.wide_bytes_.get() + bytes <= bytes_max) {
        set_wide(bytes);
        stream_.widen();
    }
}

void Footprint::try_to_narrow() {
    is_narrowing_ = is_wide() && !stream_.narrow();
    if (is_wide() && !is_narrowing_) {
        set_wide(0);
    }
}

} // namespace trunkline::dataplane
