#pragma once

// What the stages of the data plane send each other. A message takes the same form whether its
// receiver is on this worker or on another.

#include "base/time.hh"
#include "dataplane/forward/table.hh"
#include "wire/client_protocol.hh"

#include <variant>

namespace trunkline::dataplane {

struct Gap {
    wire::GapCause cause;
    std::uint64_t frames; // 0 if unknown.
    NodeName origin;
    std::uint64_t topics = ~std::uint64_t{0}; // As in wire::Shed.
    bool concerns_waiters = true;
};

enum class Pressure : std::uint8_t { none, tight, full };

enum class FlushOutcome : std::uint8_t { confirmed, unreachable, lost };

namespace message {

/// Ingress to the shard's worker. Answered by Dispatched.
struct Publish {
    wire::FlowLabel label;
    Batch batch;
    Time sealed_at;
};
struct Dispatched {
    wire::FlowLabel label;
    std::size_t batch_bytes_max; // What suits the slowest path that the batch took.
};

/// Ingress to the shard's worker, behind the batches that it covers. Answered by Flushed.
struct Flush {
    wire::FlowLabel label;
    TaskId publisher;
    Time since; // The first unconfirmed frame was published no earlier.
};
struct Flushed {
    TaskId publisher;
    FlushOutcome outcome;
    NodeName gateway; // The one at fault.
};

/// The shard's worker to a worker with subscribers. Answered by Delivered.
struct Deliver {
    wire::FlowLabel label;
    std::variant<Batch, Gap> item;
};
struct Delivered {
    wire::FlowLabel label;
};

/// A flow's worker to a lane's. Answered by Transmitted once the bundle has left the lane's send
/// queue; an urgent one goes ahead of that and gets no answer.
struct Transmit {
    TaskId lane;
    wire::Bundle bundle;
    bool is_urgent = false;
    bool is_telemetry = false;
};
struct Transmitted {
    TaskId lane;
};

/// A lane's worker to the worker of the bundle's shard.
struct Arrived {
    wire::Bundle bundle;
};

/// A worker to all, when a tenant's hold on its memory has changed.
struct Pressed {
    TenantId tenant;
    Pressure level;
};

/// A buffer that crossed to another worker goes home.
struct Returned {
    Buffer* buffer;
};

} // namespace message

using Message =
    std::variant<message::Returned, message::Publish, message::Dispatched, message::Flush,
                 message::Flushed, message::Deliver, message::Delivered, message::Transmit,
                 message::Transmitted, message::Arrived, message::Pressed>;

} // namespace trunkline::dataplane
