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
};

/// Frames that are missing from a flow, at its destination.
struct Missing {
    NodeName origin;
    std::uint64_t frames;
    std::uint64_t frames_explained; // By the losses. The rest may have been anyone's.
    BufferRef losses;               // wire::Loss, side by side; or null.

    /// Calls `tell(whom, gap)`, where `whom` is as in a wire::Loss.
    void for_each_gap(const auto& tell) const {
        using wire::GapCause;
        for (ByteReader reader(losses ? losses->bytes() : Bytes()); !reader.rest().empty();) {
            const auto loss = reader.read<wire::Loss>();
            const bool is_known = loss.cause > static_cast<std::uint8_t>(GapCause::shed) &&
                                  loss.cause <= wire::gap_causes;
            const GapCause cause = is_known ? GapCause{loss.cause} : GapCause::shed;
            tell(loss.whom,
                 Gap{cause, cause == GapCause::origin_lost ? 0 : std::min(loss.frames, frames),
                     origin});
        }
        if (frames > frames_explained) {
            tell(wire::Loss::everyone, Gap{GapCause::shed, frames - frames_explained, origin});
        }
    }
};

/// How frames were chosen. A subscription takes only those that were chosen with it in mind, since
/// older ones can be followed by a hole.
struct Provenance {
    /// A batch from another gateway can hold frames meant for others on the way. Those of a
    /// narrower scope than this are not for our subscribers.
    wire::Scope scope_min = wire::Scope::gateway;
    std::uint64_t interests_version = UINT64_MAX; // Of this gateway's, at their origin.
    std::uint64_t table_serial = 0;               // At the fanout.
};

enum class Pressure : std::uint8_t { none, tight, full };

/// From the best to the worst.
enum class FlushOutcome : std::uint8_t {
    confirmed,
    stored, // Which is all that was asked.
    held,   // For a gateway that is out of reach.
    store_failed,
    lost,
    refused, // By a full queue.
};

namespace message {

/// A publisher to the shard's worker. Answered by Dispatched, and before that perhaps by Held.
struct Publish {
    wire::FlowLabel label;
    TaskId publisher;
    Batch batch;
    Time sealed_at;
    bool passes_holds;
};

struct Held {
    wire::FlowLabel label;
    TaskId publisher;
    HoldDepth depth;
};

struct Dispatched {
    wire::FlowLabel label;
    TaskId publisher;
    HoldDepth depth;             // Of a hold that it passed.
    std::size_t batch_bytes_max; // What suits the slowest path that the batch took.
};

/// The publisher's batches that wait there may pass holds.
struct PassHolds {
    wire::FlowLabel label;
    TaskId publisher;
};

/// A publisher's last message. What it has sent still goes on.
struct Leave {
    wire::FlowLabel label;
    TaskId publisher;
};

/// A publisher to the shard's worker: it has missed frames of a topic from outside the mesh.
struct Missed {
    wire::FlowLabel label;
    FixedString<wire::topic_bytes_max> topic;
};

/// A publisher to the shard's worker, behind the batches that it covers. Answered by Flushed.
struct Flush {
    wire::FlowLabel label;
    TaskId publisher;
    Time since; // The first unconfirmed frame was published no earlier.
    wire::FlushLevel level;
};
struct Flushed {
    TaskId publisher;
    FlushOutcome outcome;
    NodeName gateway; // The one at fault.

    bool has_succeeded() const { return outcome <= FlushOutcome::stored; }
};

/// The shard's worker to a worker with subscribers. Answered by Delivered.
struct Deliver {
    wire::FlowLabel label;
    Provenance provenance;
    std::variant<Batch, Missing> item;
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
    std::size_t waiting_bytes_max; // More would wait too long, at the lane's rate.
};

/// A lane's worker to the worker of the bundle's shard.
struct Arrived {
    wire::Bundle bundle;
};

/// Deals and notes from a gateway, which may be this one. Without a buffer: some have been lost.
struct Dealings {
    TenantId tenant;
    wire::RunId from;
    Batch batch;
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
    std::variant<message::Returned, message::Publish, message::Held, message::Dispatched,
                 message::PassHolds, message::Leave, message::Missed, message::Flush,
                 message::Flushed, message::Deliver, message::Delivered, message::Transmit,
                 message::Transmitted, message::Arrived, message::Dealings, message::Pressed>;

} // namespace trunkline::dataplane
