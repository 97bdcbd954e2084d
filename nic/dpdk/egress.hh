#pragma once

#include "base/memory/own_lines.hh"
#include "nic/dpdk/counters.hh"
#include "nic/dpdk/device.hh"
#include "nic/dpdk/hand_off.hh"

namespace trunkline::nic::dpdk {

/// Finished frames on their way from one worker to its hardware queue, or to the worker that sends
/// for it. What they do not take stays here, in order.
class Egress {
public:
    /// Room for the worker's own frames.
    static constexpr std::size_t own_packets_max = 256;

    Egress(Device& device, const HandOff& hand_off, unsigned worker, Counters& counters);

    bool is_empty() const { return staged_.empty(); }
    std::size_t room() const { return staged_.capacity() - staged_.size(); }

    /// Needs room().
    void add(rte_mbuf* packet) { staged_.push_back(packet); }

    /// Adds a burst from each worker that this one sends for. Needs is_empty().
    void collect();

    /// Returns how many packets left.
    std::size_t flush();

    void discard();

private:
    std::size_t send_to_device();
    void prepare(std::uint16_t port_id);
    std::size_t send_to_worker();

    Device& device_;
    const HandOff& hand_off_;
    const unsigned worker_;
    Counters& counters_;
    std::vector<const PacketQueue*> sources_;
    OwnLinesVector<rte_mbuf*> staged_; // Never grows past what is reserved.
    std::size_t prepared_ = 0;         // Of those, from the first.
};

} // namespace trunkline::nic::dpdk
