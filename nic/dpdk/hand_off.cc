#include "nic/dpdk/hand_off.hh"

#include <cstdlib>

namespace trunkline::nic::dpdk {

PacketQueue::PacketQueue(unsigned slots)
    : queue_(static_cast<rte_ring*>(
                 std::aligned_alloc(alignof(rte_ring), rte_ring_get_memsize(slots))),
             std::free) {
    if (!queue_ ||
        rte_ring_init(queue_.get(), "hand-off", slots, RING_F_SP_ENQ | RING_F_SC_DEQ) != 0) {
        throw std::bad_alloc();
    }
}

std::size_t PacketQueue::clear() const {
    std::size_t packets = 0;
    for (rte_mbuf* packet = nullptr; pop({&packet, 1}) == 1; ++packets) {
        rte_pktmbuf_free(packet);
    }
    return packets;
}

HandOff::HandOff(unsigned workers, unsigned queues, std::function<void(unsigned)> wake_worker)
    : workers_(workers), queues_(queues), wake_worker_(std::move(wake_worker)) {
    const unsigned inbound_slots =
        std::max<unsigned>(std::bit_floor(inbound_packets / queues), 2 * burst_packets);
    for (unsigned i = 0; i < workers * queues; ++i) {
        inbound_.emplace_back(inbound_slots);
    }
    for (unsigned worker = 1; worker < workers; ++worker) {
        outbound_.emplace_back(outbound_packets);
    }
}

void HandOff::wake_all_but_first() const {
    for (unsigned worker = 1; worker < workers_; ++worker) {
        wake(worker);
    }
}

void HandOff::set_recall(bool is_on) {
    if (is_on != is_recall()) {
        recall_number_.fetch_add(1);
    }
}

std::size_t HandOff::clear() const {
    std::size_t packets = from_kernel_.clear();
    for (const auto* queues : {&inbound_, &outbound_}) {
        for (const PacketQueue& queue : *queues) {
            packets += queue.clear();
        }
    }
    return packets;
}

} // namespace trunkline::nic::dpdk
