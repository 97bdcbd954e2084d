#pragma once

// All that a feature's code on a worker includes of the data plane. Off the workers there is
// dataplane/dataplane.hh.

#include "dataplane/deliver/subscriber.hh"
#include "dataplane/publish/publisher.hh"
#include "dataplane/runtime/task.hh"

namespace trunkline::dataplane {

/// A task that uses the data plane, such as a client's session. It publishes through a Publisher,
/// and subscribes and settles through a Subscriber. Both wake it when they have news.
class ClientTask : public Task {
protected:
    explicit ClientTask(const Placement& placement) : Task(placement.pipeline, placement.id) {}

    Publisher make_publisher();
    Subscriber make_subscriber(Access access);
};

} // namespace trunkline::dataplane
