#include "nic/dpdk/udp_sender.hh"

#include "nic/dpdk/worker_queue.hh"

namespace trunkline::nic::dpdk {

UdpSender::UdpSender(WorkerQueue& queue, Sender& sender, const UdpTarget& target,
                     const Endpoint& source)
    : queue_(queue), sender_(sender), target_(target), source_(source) {
    staged_.reserve(staged_packets_max);
}

void UdpSender::start(Waker& waker) {
    waker_ = &waker;
    queue_.join(*this);
}

bool UdpSender::send(Bytes payload) {
    if (payload.size() > sender_.datagram_bytes_max()) {
        counters.drops[SendDrop::too_large].add();
        return true;
    }
    if (queue_.is_parked()) {
        counters.drops[SendDrop::link_down].add();
        return true;
    }
    rte_mbuf* const packet = staged_.size() < staged_packets_max ? sender_.wrap(payload) : nullptr;
    if (packet == nullptr) {
        has_refused_ = true;
        return false;
    }
    staged_.push_back(packet);
    return true;
}

std::size_t UdpSender::take_turn(Time now, bool is_link_up) {
    if (is_empty() || !is_link_up) {
        discard(SendDrop::link_down); // It also wakes one that found the pool empty.
        return 0;
    }
    const Packets burst = waiting().first(std::min(waiting().size(), burst_packets));
    if (const auto bytes = sender_.send_wrapped(burst, source_.port, target_, now)) {
        unresolved_since_ = never;
        counters.datagrams.add(burst.size());
        counters.bytes.add(*bytes);
        note_taken(burst.size());
        return burst.size();
    }
    // Datagrams wait for their next hop for a while, counted afresh after a pause in the traffic.
    // Beyond that they are dropped, or stale ones would pile up.
    const bool was_quiet = now - std::exchange(tried_at_, now) > Sender::arp_wait_max;
    unresolved_since_ = was_quiet ? now : std::min(unresolved_since_, now);
    if (now - unresolved_since_ >= Sender::arp_wait_max) {
        discard(SendDrop::no_neighbour);
    }
    return 0;
}

Time UdpSender::next_deadline(Time now) const {
    if (is_empty()) {
        return never;
    }
    return unresolved_since_ == never ? now : now + Neighbours::ask_interval;
}

void UdpSender::discard(SendDrop reason) {
    if (!is_empty()) {
        counters.drops[reason].add(waiting().size());
        free_packets(waiting());
    }
    note_taken(waiting().size());
}

void UdpSender::note_taken(std::size_t count) {
    first_ += count;
    if (is_empty()) {
        staged_.clear();
        first_ = 0;
        if (std::exchange(has_refused_, false)) {
            waker_->wake();
        }
    }
}

} // namespace trunkline::nic::dpdk
