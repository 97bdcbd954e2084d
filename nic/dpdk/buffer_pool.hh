#pragma once

#include "base/bytes.hh"

#include <rte_mbuf.h>

#include <functional>
#include <memory>
#include <string>

namespace trunkline::nic::dpdk {

/// Packets move in bursts of at most this many.
inline constexpr std::size_t burst_packets = 32;

using Burst = std::array<rte_mbuf*, burst_packets>;
using Packets = std::span<rte_mbuf*>;

inline std::byte* data_of(rte_mbuf* packet) {
    return static_cast<std::byte*>(packet->buf_addr) + packet->data_off;
}

inline Bytes frame_of(rte_mbuf* packet) {
    return {data_of(packet), packet->data_len};
}

inline void set_size(rte_mbuf* packet, std::size_t bytes) {
    packet->data_len = static_cast<std::uint16_t>(bytes);
    packet->pkt_len = packet->data_len;
}

inline std::size_t bytes_in(Packets packets) {
    std::size_t bytes = 0;
    for (const rte_mbuf* packet : packets) {
        bytes += packet->pkt_len;
    }
    return bytes;
}

inline void free_packets(Packets packets) {
    rte_pktmbuf_free_bulk(packets.data(), static_cast<unsigned>(packets.size()));
}

/// The port's packet buffers.
class BufferPool {
public:
    /// A thread's cache holds up to one and a half times this.
    static constexpr unsigned cache_buffers = 256;

    struct Shape {
        std::string name; // No two pools may share it.
        std::size_t buffers;
        std::size_t frame_bytes;
        int numa_node;
        bool is_for_dma;
    };

    /// Throws std::runtime_error.
    explicit BufferPool(const Shape& shape);

    rte_mempool* get() const { return pool_.get(); }
    std::size_t free_count() const { return rte_mempool_avail_count(get()); }
    std::size_t total_count() const { return pool_->size; }

    /// Makes every buffer free, even one that a driver has lost. No thread may be using the pool,
    /// or hold a buffer of it.
    void refill() const;

    /// Empties the calling thread's cache into the pool.
    void flush_cache() const { rte_mempool_cache_flush(nullptr, get()); }

private:
    std::unique_ptr<rte_mempool, void (*)(rte_mempool*)> pool_;
};

} // namespace trunkline::nic::dpdk
