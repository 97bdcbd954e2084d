#include "nic/dpdk/egress.hh"

namespace trunkline::nic::dpdk {

Egress::Egress(Device& device, const HandOff& hand_off, unsigned worker, Counters& counters)
    : device_(device), hand_off_(hand_off), worker_(worker), counters_(counters) {
    for (unsigned other = 1; other < hand_off.workers(); ++other) {
        if (hand_off.sender_for(other) == worker) {
            sources_.push_back(&hand_off.outbound(other));
        }
    }
    staged_.reserve(own_packets_max + sources_.size() * burst_packets);
}

void Egress::collect() {
    for (const PacketQueue* source : sources_) {
        Burst burst;
        staged_.insert(staged_.end(), burst.begin(), burst.begin() + source->pop(burst));
    }
}

std::size_t Egress::flush() {
    if (staged_.empty()) {
        return 0;
    }
    if (!device_.link().is_up()) [[unlikely]] {
        discard();
        return 0;
    }
    const std::size_t sent = worker_ < device_.queues() ? send_to_device() : send_to_worker();
    staged_.erase(staged_.begin(), staged_.begin() + static_cast<std::ptrdiff_t>(sent));
    prepared_ -= std::min(prepared_, sent);
    return sent;
}

void Egress::discard() {
    counters_.drops[Drop::link_down].add(staged_.size());
    free_packets(staged_);
    staged_.clear();
    prepared_ = 0;
}

std::size_t Egress::send_to_device() {
    return device_.use(worker_, [this](std::uint16_t port_id) -> std::size_t {
        if (worker_ >= device_.queues()) [[unlikely]] { // The device has just come back with fewer.
            return 0;
        }
        prepare(port_id);
        const std::size_t bytes = bytes_in(staged_); // Sent packets are no longer ours to read.
        const std::size_t sent = rte_eth_tx_burst(port_id, worker_, staged_.data(), staged_.size());
        counters_.packets_out.add(sent);
        counters_.bytes_out.add(bytes - bytes_in(Packets(staged_).subspan(sent)));
        counters_.bursts_refused.add(sent == 0 && !staged_.empty() ? 1 : 0);
        return sent;
    });
}

/// Lets the driver finish each packet for its hardware, once.
void Egress::prepare(std::uint16_t port_id) {
    while (prepared_ < staged_.size()) {
        const Packets rest = Packets(staged_).subspan(prepared_);
        prepared_ += rte_eth_tx_prepare(port_id, worker_, rest.data(), rest.size());
        if (prepared_ < staged_.size()) [[unlikely]] {
            counters_.drops[Drop::refused].add();
            rte_pktmbuf_free(staged_[prepared_]);
            staged_.erase(staged_.begin() + static_cast<std::ptrdiff_t>(prepared_));
        }
    }
}

std::size_t Egress::send_to_worker() {
    const std::size_t sent = hand_off_.outbound(worker_).push(staged_);
    if (sent != 0) {
        counters_.hand_offs.add(sent);
        hand_off_.wake(hand_off_.sender_for(worker_));
    }
    return sent;
}

} // namespace trunkline::nic::dpdk
