#include "dataplane/runtime/context.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t header_pool_bytes = 32 * mib;
constexpr std::size_t node_bytes_max = 64 * kib;

} // namespace

// Nearly every node stands for a buffer and is smaller than the smallest one, so node space as
// large as the pools is not outgrown. Only the part in use is ever touched.
Memory::Memory(std::size_t frame_bytes)
    : published(frame_bytes / 2), received(frame_bytes / 2), headers(header_pool_bytes),
      node_space_(frame_bytes), node_arena_(node_space_.data(), node_space_.size()),
      node_pool_({.max_blocks_per_chunk = 1024, .largest_required_pool_block = node_bytes_max},
                 &node_arena_) {
    published.prefer_huge_pages();
    received.prefer_huge_pages();
}

Context::Context(const Settings& worker_settings, unsigned worker_index,
                 WorkerQueues& worker_queues, MessageHandler& handler, NoticeSink& notices)
    : settings(worker_settings), worker(worker_index), memory(settings.memory_bytes),
      mailbox(worker_queues, worker_index, handler, memory.nodes()), control(notices) {}

} // namespace trunkline::dataplane
