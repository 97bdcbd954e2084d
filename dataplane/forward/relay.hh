#pragma once

#include "base/memory/own_lines.hh"
#include "dataplane/forward/lane_scheduler.hh"

#include <list>

namespace trunkline::dataplane {

/// Passes on other gateways' bundles, one copy to each next hop, without looking at the frames.
///
/// It never waits for a hop. It has a queue for each lane, tenant and tier. It marks bundles that
/// have queued, so that their origins slow down, and past its bound it drops them for their flows
/// to recover.
class Relay {
public:
    Relay(Context& context, LaneScheduler& lane_scheduler);

    /// For every leg that does not end here.
    void forward(const wire::BundleView& view, const Slice& payload);
    void on_new_table();
    void on_tick();

private:
    class Queue final : public Job {
    public:
        Queue(Relay& relay, LaneRef lane, wire::FlowLabel label);

        struct Entry {
            wire::Bundle bundle;
            std::size_t memory_bytes;
            Time queued_at;
        };
        std::pmr::list<Entry> entries;
        std::size_t memory_bytes = 0;

    private:
        void run() override;

        Relay& relay_;
        LaneRef lane_;
        wire::FlowLabel label_;
    };

    const Hop* advance(wire::Leg& leg) const;
    void send(const Hop& hop, const wire::Envelope& envelope, const Slice& payload);
    void drop(BundleDrop reason, std::size_t count = 1);

    Context& context_;
    LaneScheduler& lane_scheduler_;
    std::pmr::map<std::pair<TaskId, wire::FlowLabel>, Queue> queues_; // All shards share one.
    OwnLinesVector<std::pair<const Hop*, wire::Leg>> onward_;
    OwnLinesVector<wire::Leg> legs_;
};

} // namespace trunkline::dataplane
