#pragma once

#include "base/memory/own_lines.hh"
#include "nic/dpdk/sender.hh"

namespace trunkline::nic::dpdk {

class WorkerQueue;

/// Datagrams for one address, in packet buffers, which take turns at the device with the lanes.
class UdpSender final : public DatagramSender {
public:
    static constexpr std::size_t staged_packets_max = 256;

    UdpSender(WorkerQueue& queue, Sender& sender, const UdpTarget& target, const Endpoint& source);

    void start(Waker& waker) override;
    bool send(Bytes payload) override;
    void flush() override {}
    Endpoint source() const override { return source_; }

    /// Passes a burst on to the egress, which has room for two, and returns how many packets.
    std::size_t take_turn(Time now, bool is_link_up);

    /// When it next wants a turn.
    Time next_deadline(Time now) const;

    void discard(SendDrop reason);

private:
    bool is_empty() const { return first_ == staged_.size(); }
    Packets waiting() { return Packets(staged_).subspan(first_); }
    void note_taken(std::size_t count);

    WorkerQueue& queue_;
    Sender& sender_;
    const UdpTarget target_;
    const Endpoint source_;
    Waker* waker_ = nullptr;
    OwnLinesVector<rte_mbuf*> staged_; // Never grows past what is reserved.
    std::size_t first_ = 0;
    bool has_refused_ = false;
    Time unresolved_since_ = never;
    Time tried_at_{};
};

} // namespace trunkline::nic::dpdk
