#pragma once

#include "base/memory/sanitizers.hh"
#include "dataplane/notices.hh"
#include "dataplane/runtime/accounts.hh"
#include "dataplane/runtime/ring_poller.hh"

namespace trunkline::dataplane {

/// A worker's memory, all reserved before it starts.
struct Memory {
    explicit Memory(std::size_t frame_bytes);

    /// Two pools, so that frames waiting to leave never keep arriving ones out. With one, two
    /// gateways sending to each other could each wait for the other for ever.
    BufferPool published;
    BufferPool received;
    BufferPool headers;

    /// List and map nodes. AddressSanitizer sees their bounds and lifetimes only on the heap.
    std::pmr::memory_resource* nodes() {
        return sanitizers::checks_addresses ? std::pmr::new_delete_resource() : &node_pool_;
    }

private:
    Mapping node_space_;
    std::pmr::monotonic_buffer_resource node_arena_;
    std::pmr::unsynchronized_pool_resource node_pool_;
};

/// What all the stages on one worker share.
struct Context {
    Context(const Settings& worker_settings, unsigned worker_index, WorkerQueues& worker_queues,
            MessageHandler& handler, NoticeSink& notices);

    Settings settings; // Only its worker may read the limits.
    const unsigned worker;
    Time now{};            // Read once per poll.
    Time last_frames_at{}; // When something was published, or a lane had more than echoes.
    Time tick_by = never;  // A task that needs a tick before an idle worker's next one lowers it.
    const ForwardingTable* table = nullptr;
    Memory memory;
    Accounts accounts{settings, memory.published, memory.received, memory.nodes()};
    Scheduler scheduler;
    RingPollers pollers;
    Mailbox mailbox;
    NoticeSink& control;
    WorkerCounters counters;
};

} // namespace trunkline::dataplane
