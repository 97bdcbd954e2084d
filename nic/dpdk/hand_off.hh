#pragma once

#include "nic/dpdk/buffer_pool.hh"

#include <rte_ring.h>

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

private:
    std::unique_ptr<rte_ring, void (*)(void*)> queue_;
};

/// The packet queues between workers. Worker `q` owns hardware queue `q`, if there is one.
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

    /// What a worker without a hardware queue sends. Worker sender_for(worker) empties it.
    const PacketQueue& outbound(unsigned worker) const { return outbound_[worker - queues_]; }
    unsigned sender_for(unsigned worker) const { return worker % queues_; }

    void wake(unsigned worker) const { wake_worker_(worker); }

private:
    unsigned workers_;
    unsigned queues_;
    std::vector<PacketQueue> inbound_;
    std::vector<PacketQueue> outbound_;
    std::function<void(unsigned)> wake_worker_;
};

} // namespace trunkline::nic::dpdk
