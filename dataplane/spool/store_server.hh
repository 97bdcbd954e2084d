#pragma once

#include "dataplane/runtime/channel.hh"
#include "dataplane/runtime/worker_queues.hh"
#include "store/store.hh"

#include <deque>

namespace trunkline::dataplane {

/// The store, and its end of the workers' queues. One thread polls it.
class StoreServer {
public:
    /// Throws as storage::Store's constructor does.
    StoreServer(WorkerQueues& queues, unsigned workers, storage::Disk& disk,
                storage::Store::Limits limits, std::uint32_t salt);

    storage::Store& store() { return store_; }

    /// Returns whether it did anything. It waits for the disk.
    bool poll(std::uint64_t now_ms);
    /// True if a worker has had no room for its answers.
    bool has_unsent() const;

private:
    bool gather();
    void flush();

    WorkerQueues& queues_;
    std::deque<Sender<storage::Request*>> senders_;
    std::vector<storage::Request*> answered_;
    storage::Store store_;
};

} // namespace trunkline::dataplane
