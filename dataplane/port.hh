#pragma once

// All that a feature's code on a worker includes of the data plane. Off the workers there is
// dataplane/dataplane.hh.

#include "dataplane/deliver/subscriber.hh"
#include "dataplane/publish/publisher.hh"
#include "dataplane/queue/transaction.hh"
#include "dataplane/runtime/task.hh"

namespace trunkline::dataplane {

/// A task that uses the data plane, such as a client's session. It publishes through a Publisher,
/// and subscribes and settles through a Subscriber. Both wake it when they have news.
class ClientTask : public Task {
protected:
    explicit ClientTask(const Placement& placement) : Task(placement.pipeline, placement.id) {}

    Publisher make_publisher();
    Subscriber make_subscriber(Access access);
    Transactions make_transactions(Subscriber& subscriber, TenantId tenant);
};

/// For a client that both publishes and subscribes, at each tick while it holds publishers back. If
/// it waits, through any number of clients, for itself, its frames pass the holds while its tenant
/// has memory. So do those of one that is leaving, which a drain cannot wait for. One that has
/// queued frames to settle does not wait for a full queue.
void break_cycles(Publisher& publisher, Subscriber& subscriber, bool is_leaving = false);

} // namespace trunkline::dataplane
