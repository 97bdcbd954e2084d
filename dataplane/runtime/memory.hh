#pragma once

#include "base/memory/buffer_pool.hh"
#include "base/memory/sanitizers.hh"
#include "base/time.hh"
#include "nic/stream.hh"

#include <memory_resource>

namespace trunkline::dataplane {

/// A worker's memory, all reserved before it starts. What its connections and lanes take, the two
/// pools for frames do without, so one bound covers them all.
class Memory {
public:
    explicit Memory(std::size_t bytes);

    /// Two pools, so that frames waiting to leave never keep arriving ones out. With one, two
    /// gateways sending to each other could each wait for the other for ever.
    BufferPool published;
    BufferPool received;
    BufferPool headers;

    /// List and map nodes. AddressSanitizer sees their bounds and lifetimes only on the heap.
    std::pmr::memory_resource* nodes() {
        return sanitizers::checks_addresses ? std::pmr::new_delete_resource() : &node_pool_;
    }

    // Any thread may ask these two.
    std::size_t connection_bytes() const { return connection_bytes_.get(); }
    /// Not counting the wide buffers, which nobody needs.
    bool has_room_for_client() const {
        return connection_bytes() < bytes_ / 8 * 5 + wide_bytes_.get();
    }

    void on_tick();

private:
    friend class Footprint;

    const std::size_t bytes_;
    Counter connection_bytes_;
    Counter wide_bytes_; // Of those.

    Mapping node_space_;
    std::pmr::monotonic_buffer_resource node_arena_;
    std::pmr::unsynchronized_pool_resource node_pool_;
};

/// What one connection or lane takes of its worker's memory. Its stream has wide buffers only while
/// it is busy and the worker can spare them. With narrow ones it is slower, and waits for nobody.
class Footprint {
public:
    enum class Rank : std::uint8_t { client, lane };
    static constexpr Duration period = std::chrono::seconds(1);

    Footprint(Memory& memory, nic::Stream& stream, Rank rank)
        : memory_(memory), stream_(stream), rank_(rank) {}

    /// For all but the wide buffers.
    void set(std::size_t bytes);
    void release();

    void note_moved(std::size_t bytes, Time now);
    bool is_busy(Time now) const { return now < busy_until_; }
    bool is_wide() const { return wide_bytes_ > 0; }
    /// While it is busy.
    void try_to_widen();
    /// While it is not. It may take several calls.
    void try_to_narrow();

private:
    void set_wide(std::size_t bytes);

    Memory& memory_;
    nic::Stream& stream_;
    const Rank rank_;
    std::size_t bytes_ = 0;
    std::size_t wide_bytes_ = 0;
    bool is_narrowing_ = false;
    std::size_t moved_bytes_ = 0;
    Time counted_since_{};
    Time busy_until_{};
};

} // namespace trunkline::dataplane
