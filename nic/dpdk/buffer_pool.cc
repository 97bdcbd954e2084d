#include "nic/dpdk/buffer_pool.hh"

#include "base/memory/sanitizers.hh"
#include "nic/dpdk/drivers.hh"

#include <rte_errno.h>
#include <rte_mbuf_pool_ops.h>

#include <cassert>
#include <stdexcept>

namespace trunkline::nic::dpdk {
namespace {

void put_back(rte_mempool* pool, void* /*unused*/, void* buffer, unsigned index) {
    rte_pktmbuf_init(pool, nullptr, buffer, index);
    rte_mempool_generic_put(pool, &buffer, 1, nullptr);
}

/// Buffers pass between threads inside DPDK's drivers, where ThreadSanitizer does not see.
void ignore_races_in(rte_mempool* /*pool*/, void* /*unused*/, rte_mempool_memhdr* chunk,
                     unsigned /*index*/) {
    sanitizers::ignore_races_on(chunk->addr, chunk->len);
}

} // namespace

// rte_pktmbuf_pool_create() would keep each buffer inside a page. On small pages that leaves gaps,
// and the AF_XDP driver, which assumes there are none, would register only part of the pool.
BufferPool::BufferPool(const Shape& shape)
    : pool_(rte_mempool_create_empty(shape.name.c_str(), shape.buffers,
                                     sizeof(rte_mbuf) + RTE_PKTMBUF_HEADROOM + shape.frame_bytes,
                                     cache_buffers, sizeof(rte_pktmbuf_pool_private),
                                     shape.numa_node,
                                     shape.is_for_dma ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG),
            rte_mempool_free) {
    if (pool_ && rte_mempool_set_ops_byname(get(), rte_mbuf_best_mempool_ops(), nullptr) != 0) {
        throw std::runtime_error("DPDK has no mempool driver: install " +
                                 package_of("mempool-ring"));
    }
    if (pool_) {
        rte_pktmbuf_pool_init(get(), nullptr);
    }
    if (!pool_ || rte_mempool_populate_default(get()) < 0) {
        throw std::runtime_error(
            "no room for " + std::to_string(shape.buffers * shape.frame_bytes / mib) +
            " MiB of packet buffers: reserve more huge pages on the device's NUMA node "
            "(vm.nr_hugepages), or lower dpdk_queues or dpdk_mtu");
    }
    rte_mempool_obj_iter(get(), rte_pktmbuf_init, nullptr);
    rte_mempool_mem_iter(get(), ignore_races_in, nullptr);
    assert(free_count() == shape.buffers); // The workers count on all of them.
}

void BufferPool::refill() const {
    for (unsigned lcore = 0; lcore < RTE_MAX_LCORE; ++lcore) {
        rte_mempool_cache_flush(rte_mempool_default_cache(get(), lcore), get());
    }
    for (void* buffer = nullptr; rte_mempool_generic_get(get(), &buffer, 1, nullptr) == 0;) {
    }
    rte_mempool_obj_iter(get(), put_back, nullptr);
}

} // namespace trunkline::nic::dpdk
