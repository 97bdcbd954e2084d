#pragma once

#include "nic/dpdk/buffer_pool.hh"

#include <rte_ring.h>

#include <atomic>
#include <vector>

namespace trunkline::nic::dpdk {

/// A bounded queue of packets from one worker to one other.
class PacketQueue {
public:
    /// `slots` is a power of two. Throws std::bad_alloc.
    explicit PacketQueue(unsigned slots);

    /// Both return how many packets moved.
    std::size_t push(Packets packets) const {
        return rte_ring_sp_enqueue_burst(queue_.get(), reinterpret_cast<void**>(packets.data()),
                                         packets.size(), nullptr);
    }
    std::size_t pop(Packets into) const {
        return rte_ring_sc_dequeue_burst(queue_.get(), reinterpret_cast<void**>(into.data()),
                                         into.size(), nullptr);
    }

    /// While neither end uses it. Returns how many packets it has dropped.
    std::size_t clear() const;

private:
    std::unique_ptr<rte_ring, void (*)(void*)> queue_;
};

/// The packet queues between workers. Worker `q` owns hardware queue `q`, if the device can have
/// that many.
///
/// Each queue has a single producer, because on a shared one a producer that is preempted makes
/// the others spin.
class HandOff {
public:
    /// The most packets that can be on their way to one worker, and from one to the device.
    static constexpr unsigned inbound_packets = 2048;
    static constexpr unsigned outbound_packets = 256;

    HandOff(unsigned workers, unsigned queues, std::function<void(unsigned)> wake_worker);

    unsigned workers() const { return workers_; }
    unsigned queues() const { return queues_; }
    bool has_queue(unsigned worker) const { return worker < queues_; }

    /// Packets that arrived on `queue` for a lane of `worker`.
    const PacketQueue& inbound(unsigned queue, unsigned worker) const {
        return inbound_[worker * queues_ + queue];
    }

    /// What a worker sends while it has no working hardware queue. Worker sender_for(worker)
    /// empties it. The first worker has none, since a device without that queue is of no use.
    const PacketQueue& outbound(unsigned worker) const { return outbound_[worker - 1]; }
    unsigned sender_for(unsigned worker) const { return has_queue(worker) ? 0 : worker % queues_; }

    /// ARP frames for the first worker, from the monitor of an isolated port.
    const PacketQueue& from_kernel() const { return from_kernel_; }

    void wake(unsigned worker) const { wake_worker_(worker); }
    /// The first always polls, so it is the one to pass on news of the device.
    void wake_all_but_first() const;

    /// During a recall every worker parks: it lets go of its buffers, and takes no others. Once all
    /// have, the pool can be made whole. The number tells one recall from the next.
    void set_recall(bool is_on);
    std::uint32_t recall_number() const { return recall_number_.load(std::memory_order_acquire); }
    static bool is_recall(std::uint32_t number) { return number % 2 == 1; }
    bool is_recall() const { return is_recall(recall_number()); }

    /// While all workers are parked. Returns how many packets were on their way.
    std::size_t clear() const;

private:
    unsigned workers_;
    unsigned queues_;
    std::vector<PacketQueue> inbound_;
    std::vector<PacketQueue> outbound_;
    PacketQueue from_kernel_{2 * burst_packets};
    std::function<void(unsigned)> wake_worker_;
    std::atomic<std::uint32_t> recall_number_{0};
};

} // namespace trunkline::nic::dpdk
