#include "dataplane/runtime/context.hh"

namespace trunkline::dataplane {

Context::Context(const Settings& worker_settings, unsigned worker_index,
                 WorkerQueues& worker_queues, MessageHandler& handler, NoticeSink& notices)
    : settings(worker_settings), worker(worker_index), memory(settings.memory_bytes),
      mailbox(worker_queues, worker_index, handler, memory.nodes()),
      store(worker_queues.store(), worker_index, memory.nodes()), control(notices) {}

} // namespace trunkline::dataplane
