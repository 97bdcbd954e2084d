#pragma once

#include "dataplane/notices.hh"
#include "dataplane/publish/unwanted_log.hh"
#include "dataplane/queue/temporaries.hh"
#include "dataplane/runtime/accounts.hh"
#include "dataplane/runtime/memory.hh"
#include "dataplane/runtime/ring_poller.hh"
#include "dataplane/runtime/topic_log.hh"
#include "dataplane/spool/store_link.hh"

namespace trunkline::dataplane {

/// What all the stages on one worker share.
struct Context {
    Context(const Settings& worker_settings, unsigned worker_index, WorkerQueues& worker_queues,
            MessageHandler& handler, NoticeSink& notices);

    Settings settings; // Only its worker may read the limits.
    const unsigned worker;
    Time now{};            // Read once per poll.
    Time last_frames_at{}; // When something was published, or a lane had more than echoes.

    const ForwardingTable* table = nullptr;
    Memory memory;
    Scheduler scheduler;
    Accounts accounts{settings, memory.published, memory.received, scheduler, memory.nodes()};
    RingPollers pollers;
    Mailbox mailbox;
    StoreLink store;
    std::uint64_t positions = 0; // See wire::DataFields::position.
    std::uint64_t recalls = 0;   // Each begins new streams: see OutboundFlow::recall().
    NoticeSink& control;
    TopicLog topics{control, memory.nodes()};
    UnwantedLog unwanted{memory.nodes()};
    Temporaries temporaries{memory.nodes()};
    WorkerCounters counters;
};

} // namespace trunkline::dataplane
