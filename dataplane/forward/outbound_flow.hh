#pragma once

#include "dataplane/forward/lane_scheduler.hh"
#include "dataplane/forward/shed_queue.hh"

namespace trunkline::dataplane {

inline bool waits_for_nobody(wire::FlowLabel label, const Destination& destination) {
    return label.tier == wire::Tier::telemetry || destination.sheds;
}

/// The job that sends one FlowSender's bundles along its path. Origin calls push(), queue() or
/// skip() for each batch. Flows of one label that share a first hop send a bundle that they all
/// hold as one, with a leg for each.
class OutboundFlow final : public Job {
public:
    /// The flows of one label, one for each destination, and what they share.
    struct FlowGroup {
        FlowGroup(Context& worker, LaneScheduler& scheduler, Job& origin_job,
                  wire::FlowLabel flow_label);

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
    /// `essential` is what is left of the batch if it is shed, and `loss` is what is not.
    void queue(Batch batch, Batch essential, Losses loss, BatchInfo info);
    void skip(const Losses& losses);
    /// For a flow that nobody publishes to. True once its destination knows, and it can go.
    bool finish();

    /// Lets go of everything. Returns how many frames that was, and when the last was sealed.
    std::pair<std::uint64_t, Time> abandon();

    bool is_empty() const { return sender.is_empty() && queue_.is_empty(); }
    bool holds_frames() const { return sender.holds_frames() || !queue_.is_empty(); }
    bool holds(std::uint64_t ordinal, Time since) const {
        return sender.holds(ordinal, since) || queue_.holds(ordinal, since);
    }

    FlowSender sender;

private:
    void run() override;
    bool is_full() const;
    void shed(std::size_t bytes_max);
    void shed_excess();
    void drain_queue();
    bool gather_companions();
    std::optional<LaneRef> choose_lane();
    bool send(LaneRef lane);

    FlowGroup& group_;
    const Destination* destination_;
    const Hop* hop_;
    ShedQueue queue_;
};

} // namespace trunkline::dataplane
