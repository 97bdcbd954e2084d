#pragma once

#include "nic/dpdk/buffer_pool.hh"
#include "nic/dpdk/interface.hh"

namespace trunkline::nic::dpdk {

/// Whether a transmit queue sends. Some that a driver offers and sets up never do, and counters
/// cannot tell, since many count what is merely queued. So this has the queue take more frames than
/// its ring holds. They go to the port's own address, which no switch forwards.
///
/// It needs a link, and blocks for a few seconds at most.
bool prove_queue(std::uint16_t port_id, std::uint16_t queue, std::size_t ring_packets,
                 const Mac& mac, const BufferPool& pool);

} // namespace trunkline::nic::dpdk
