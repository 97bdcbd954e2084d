#pragma once

#include "nic/dpdk/buffer_pool.hh"
#include "nic/dpdk/parse.hh"

namespace trunkline::nic::dpdk {

/// NONE says that the data is sound though its checksum field is not, as from a sender on the same
/// hypervisor. BAD is checked again, since some NICs say it of a datagram that has no checksum.
inline Reception reception_of(const rte_mbuf& packet) {
    const std::uint64_t ip = packet.ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK;
    const std::uint64_t udp = packet.ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK;
    const bool is_stripped = (packet.ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0;
    return {is_stripped ? packet.vlan_tci : std::uint16_t{0},
            ip == RTE_MBUF_F_RX_IP_CKSUM_GOOD || ip == RTE_MBUF_F_RX_IP_CKSUM_NONE,
            udp == RTE_MBUF_F_RX_L4_CKSUM_GOOD || udp == RTE_MBUF_F_RX_L4_CKSUM_NONE};
}

/// Some devices use only part of each buffer, and chain a frame over several. Any frame within the
/// MTU fits the first; a longer one is left, and shows as truncated.
inline void join_chains(Packets packets) {
    for (rte_mbuf* packet : packets) {
        if (packet->nb_segs > 1) [[unlikely]] {
            rte_pktmbuf_linearize(packet);
        }
    }
}

} // namespace trunkline::nic::dpdk
