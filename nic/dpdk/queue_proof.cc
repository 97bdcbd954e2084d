#include "nic/dpdk/queue_proof.hh"

#include "base/time.hh"
#include "nic/dpdk/headers.hh"

#include <rte_ethdev.h>

#include <thread>

namespace trunkline::nic::dpdk {

bool prove_queue(std::uint16_t port_id, std::uint16_t queue, std::size_t ring_packets,
                 const Mac& mac, const BufferPool& pool) {
    constexpr Duration patience = std::chrono::seconds(2);
    constexpr std::size_t frame_bytes = RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN;
    Time progress_at = Clock::now();
    for (std::size_t sent = 0; sent < ring_packets + burst_packets;) {
        Burst burst;
        std::size_t taken = 0;
        if (rte_pktmbuf_alloc_bulk(pool.get(), burst.data(), burst.size()) == 0) {
            for (rte_mbuf* packet : burst) {
                std::memset(data_of(packet), 0, frame_bytes);
                store(data_of(packet), EthernetHeader{mac, mac, ether_type_experimental});
                set_size(packet, frame_bytes);
            }
            const std::uint16_t ready =
                rte_eth_tx_prepare(port_id, queue, burst.data(), burst.size());
            taken = rte_eth_tx_burst(port_id, queue, burst.data(), ready);
            free_packets(Packets(burst).subspan(taken));
        }
        sent += taken;
        if (taken != 0) {
            progress_at = Clock::now();
        } else if (Clock::now() - progress_at > patience) {
            return false;
        } else {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
    }
    return true;
}

} // namespace trunkline::nic::dpdk
