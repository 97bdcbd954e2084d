#pragma once

#include "nic/dpdk/buffer_pool.hh"
#include "nic/dpdk/device_plan.hh"
#include "nic/dpdk/kernel_interface.hh"

struct rte_flow_action;

namespace trunkline::nic::dpdk {

/// A port that shares its NIC with the kernel would take all of the kernel's traffic. An isolated
/// one gets only what it claims. No rule can pick out the ARP frames that concern the port, so
/// those stay with the kernel, and the port listens in.
class FlowIsolation {
public:
    /// `settings` must outlast it.
    FlowIsolation(std::uint16_t port_id, const Settings& settings, KernelInterface interface)
        : port_id_(port_id), settings_(settings), interface_(interface) {}

    // Both return 0 or a negative errno.
    /// Once the queues are set up, and before the start.
    int begin();
    /// After each start.
    int claim_own_packets(const DevicePlan& plan) const;

    /// Readable when take_arp() has something, or -1.
    int arp_socket() const { return arp_socket_.get(); }
    /// One frame, as the device would have received it. Null if it is none of the port's, or if
    /// there is no buffer, and then it is asked for again.
    rte_mbuf* take_arp(const BufferPool& pool) const;

private:
    int claim(const std::optional<IpAddress>& to, const rte_flow_action& action) const;

    std::uint16_t port_id_;
    const Settings& settings_;
    KernelInterface interface_;
    std::optional<KernelInterface> on_same_vlan_; // Without one, its ARP frames are the port's.
    Descriptor arp_socket_;
};

} // namespace trunkline::nic::dpdk
