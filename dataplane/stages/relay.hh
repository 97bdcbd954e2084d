#pragma once

#include "dataplane/stages/outlets.hh"

#include <list>

namespace trunkline::dataplane {

/// Passes on other gateways' bundles, one copy to each next hop, without looking at the frames.
///
/// It never waits for a hop. It marks bundles that have queued, so that their origins slow down,
/// and past its bound it drops them for their flows to recover.
class Relay {
public:
    Relay(Context& context, Outlets& outlets);

    /// For every leg that does not end here.
    void forward(const wire::BundleView& view, const wire::Slice& payload);
    void on_new_table();

private:
    class Queue final : public Job {
    public:
        Queue(Relay& relay, LaneRef lane);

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
    };

    const Hop* advance(wire::Leg& leg) const;
    void send(const Hop& hop, const wire::Envelope& envelope, const wire::Slice& payload);
    void drop(BundleDrop reason, std::size_t count = 1);

    Context& context_;
    Outlets& outlets_;
    std::pmr::map<TaskId, Queue> queues_;
    std::vector<std::pair<const Hop*, wire::Leg>> onward_;
    std::vector<wire::Leg> legs_;
};

} // namespace trunkline::dataplane
