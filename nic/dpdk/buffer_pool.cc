#include "nic/dpdk/buffer_pool.hh"

#include "base/memory/sanitizers.hh"

#include <rte_errno.h>
#include <rte_mbuf_pool_ops.h>

#include <cassert>
#include <stdexcept>
#include <vector>

namespace trunkline::nic::dpdk {
namespace {

std::vector<void*> take_all(const BufferPool& pool) {
    pool.flush_cache();
    std::vector<void*> buffers(pool.free_count());
    if (rte_mempool_generic_get(pool.get(), buffers.data(), buffers.size(), nullptr) != 0) {
        buffers.clear();
    }
    return buffers;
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
        throw std::runtime_error("DPDK has no mempool driver: install librte-mempool-ring23");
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

bool BufferPool::reclaim_on_failure(const std::function<bool()>& attempt) const {
    const std::vector<void*> free_before = take_all(*this);
    rte_mempool_generic_put(get(), free_before.data(), free_before.size(), nullptr);
    if (attempt()) {
        return true;
    }
    take_all(*this);
    rte_mempool_generic_put(get(), free_before.data(), free_before.size(), nullptr);
    return false;
}

} // namespace trunkline::nic::dpdk
