// How a worker follows its device as the link and the device itself come and go.

#include "nic/dpdk/worker_queue.hh"

namespace trunkline::nic::dpdk {
namespace {

/// A switch may still be discarding frames when the link has just come up (RFC 5227 repeats too).
constexpr Duration second_announcement_after = std::chrono::seconds(2);

} // namespace

void WorkerQueue::end_lanes(std::string_view reason) {
    while (Scheduled* lane = schedule_.any()) {
        static_cast<Lane*>(lane)->abort(reason);
    }
}

void WorkerQueue::drop_packets() {
    for (UdpSender* sender : udp_senders_) {
        sender->discard(SendDrop::link_down);
    }
    egress_.discard();
    sender_.discard_waiting();
}

/// Lanes end with the link, so that their frames take `uring` without waiting for a timeout.
void WorkerQueue::follow_link() {
    const std::uint32_t changes = device_.link().changes();
    const std::uint32_t before = std::exchange(link_changes_, changes);
    if (changes == before) [[likely]] {
        return;
    }
    if (worker_ == 0) {
        hand_off_.wake_all_but_first();
    }
    if (LinkState::is_up_after(before) || changes - before > 1) {
        end_lanes("the DPDK port's link went down");
    }
    const Device::Traits traits = device_.traits();
    interface_.mac = traits.mac;
    interface_.offloads_checksums = traits.offloads_checksums != 0;
    // Neighbours may hold the MAC address that went with our IP address before.
    announcements_due_ = worker_ == 0 && LinkState::is_up_after(changes) ? 2 : 0;
    announce_at_ = announcements_due_ > 0 ? now_ : never;
}

void WorkerQueue::follow_recall() {
    const std::uint32_t number = hand_off_.recall_number();
    if (number == recall_number_.load(std::memory_order_relaxed)) [[likely]] {
        return;
    }
    if (worker_ == 0) {
        hand_off_.wake_all_but_first();
    }
    if (!is_parked()) {
        end_lanes("the DPDK device is out of service");
        drop_packets();
        announce_at_ = never;
    }
    recall_number_.store(number, std::memory_order_release);
}

void WorkerQueue::announce_if_due() {
    if (now_ >= announce_at_) [[unlikely]] {
        sender_.announce();
        announce_at_ = --announcements_due_ > 0 ? now_ + second_announcement_after : never;
    }
}

} // namespace trunkline::nic::dpdk
