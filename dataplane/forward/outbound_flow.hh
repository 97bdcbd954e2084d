#pragma once

#include "dataplane/forward/shed_queue.hh"
#include "dataplane/forward/spare_sender.hh"

namespace trunkline::dataplane {

inline bool waits_for_nobody(wire::FlowLabel label, const Destination& destination) {
    return label.tier == wire::Tier::telemetry || destination.sheds;
}

/// The job that sends one FlowSender's bundles along its path. Origin calls push(), queue() or
/// skip() for each batch. Flows of one label that share a first hop send a bundle that they all
/// hold as one, with a leg for each.
class OutboundFlow final : public Job {
public:
    /// A batch that may not be shed, until its destination is sure to keep it.
    struct Sent {
        Batch batch; // Null for a gap.
        BatchInfo info;
        std::uint64_t end_sequence = 0;

        std::size_t memory_bytes() const { return batch.buffer ? batch.memory_bytes() : 0; }
    };
    using SentList = std::pmr::list<Sent>;

    OutboundFlow(FlowGroup& group, const Destination& destination);

    /// For each new table. The old one is still alive.
    void follow(const Destination& destination);

    const Destination& destination() const { return *destination_; }

    /// The destination's; but one that has a route and has long answered nothing is unreachable.
    Reach reach() const;

    /// False if publishers must wait with frames that may not be shed. It sheds what it can first.
    bool make_room();

    /// If it does not take a batch at once, the batch must be queued or skipped.
    bool takes_at_once() const { return queue_.is_empty() && !is_full(); }
    void push(const Batch& batch, BatchInfo info);
    /// The same for a batch's first send, without the frames that would expire on the way.
    void push_live(const Batch& batch, BatchInfo info);
    /// `essential` is what is left of the batch if it is shed, and `loss` is what is not.
    void queue(Batch batch, Batch essential, Losses loss, BatchInfo info);
    void skip(const Losses& losses);
    /// For a flow that nobody publishes to. True once its destination knows, and it can go.
    bool finish();

    /// A gap in place of stored frames, when the flow takes at once. It is settled as they would
    /// be.
    void push_gap(const Losses& losses, const BatchInfo& info);
    /// After the sender has had it. Returns the batches that need no longer be kept.
    SentList settle(const wire::AckFields& ack);
    /// Gives back, oldest first, the batches that the destination may lack. Unless `are_kept`, it
    /// is told of them as a gap. What may be shed is given up.
    SentList recall(bool are_kept);
    bool has_sent() const {
        return !unacknowledged_.empty() || !unsynced_.empty() || queue_.holds_essentials();
    }
    /// Of those that it has received, and has yet to sync for its durable subscriptions.
    std::size_t unsynced_bytes() const { return unsynced_bytes_; }
    bool is_store_failing() const { return is_store_failing_; }

    bool is_empty() const { return sender.is_empty() && queue_.is_empty() && unsynced_.empty(); }
    bool holds_frames() const {
        return sender.holds_frames() || !queue_.is_empty() || !unsynced_.empty();
    }
    /// Those that it replays from the store would outlast a stop.
    bool holds_unstored_frames() const;
    bool awaits_arrival(const Flushing& flush) const {
        return holds(unacknowledged_, flush) || queue_.holds(flush);
    }
    bool awaits_sync(const Flushing& flush) const { return holds(unsynced_, flush); }

    FlowSender sender;

private:
    static bool holds(const SentList& list, const Flushing& flush);
    void begin_stream();
    void skip_now(const Losses& losses);
    void run() override;
    bool is_full() const;
    void shed(std::size_t bytes_max);
    void shed_excess();
    void drain_queue();
    bool gather_companions();
    std::optional<LaneRef> choose_lane();
    bool send(LaneRef lane);
    void follow_spares();

    FlowGroup& group_;
    const Destination* destination_;
    const Hop* hop_;
    std::array<SpareSender, wire::paths_max - 1> spares_{
        {{group_, sender, 1}, {group_, sender, 2}}};
    ShedQueue queue_;
    SentList unacknowledged_;
    SentList unsynced_;
    std::size_t unsynced_bytes_ = 0;
    bool is_store_failing_ = false;
    std::uint64_t stream_ = 0;
    std::uint64_t unstored_end_ = 0; // The bundles from this one on are all from the store.
};

/// The flows of one label, one for each destination, and what they share.
struct FlowGroup {
    FlowGroup(Context& worker, LaneScheduler& scheduler, Job& origin_job,
              wire::FlowLabel flow_label);

    FlowPath::Shape shape_of(std::span<const wire::RunId> path, Duration round_trip) const;
    /// The result lasts until the next call.
    Bytes encode(const wire::DataLeg& leg);
    /// On a lane that has room. False if there is no memory for the header.
    bool send(LaneRef lane, const FlowSender::Departure& departure,
              std::span<const wire::Leg> its_legs);

    Context& context;
    LaneScheduler& lane_scheduler;
    Job& origin; // Woken when a flow has room again.
    wire::FlowLabel label;
    AccountUse account;
    std::pmr::map<wire::RunId, OutboundFlow> flows;

    // Scratch space for the bundle being sent.
    std::pmr::vector<std::pair<OutboundFlow*, FlowSender::Departure>> companions;
    std::pmr::vector<wire::Leg> legs;
    std::pmr::vector<std::byte> fields;
};

} // namespace trunkline::dataplane
