#pragma once

#include "dataplane/commands.hh"
#include "dataplane/deliver/fanout.hh"
#include "dataplane/forward/flow_receiver.hh"
#include "dataplane/forward/lane_scheduler.hh"
#include "dataplane/spool/durable_inbox.hh"

namespace trunkline::dataplane {

/// The flows that end on this worker, each with a FlowReceiver. It takes their legs from the
/// pipeline, passes their frames to the Fanout, and acknowledges.
class InboundFlows {
public:
    InboundFlows(Context& context, Fanout& fanout, LaneScheduler& lane_scheduler);

    /// For a data bundle or a probe whose leg ends here.
    void on_leg(const wire::BundleHeader& header, const wire::DataLeg& leg, BufferRef payload,
                BufferRef losses);
    void find_arrivals(command::FindArrivals& find) const;
    void on_new_table();
    void on_new_limits();
    void on_tick();

    /// For a drain. The checkpoint is passed once all that had arrived has gone to the fanout.
    void set_checkpoint();
    bool has_passed_checkpoint() const;

private:
    struct FlowKey {
        wire::RunId origin;
        wire::FlowLabel label;

        auto operator<=>(const FlowKey&) const = default;
    };

    class Flow final : public Job {
    public:
        Flow(InboundFlows& inbound_flows, const Destination& from, wire::FlowLabel label);

        FlowReceiver receiver;
        const Destination* origin; // Null once its run is over and only the leftovers remain.
        bool is_origin_draining;
        std::size_t before_checkpoint = 0;

        /// True while any of its frames have yet to reach their subscriptions.
        void learn_way_back(const wire::DataLeg& leg, wire::RunId source);
        bool is_delivering() const;
        void on_new_table() { durables_.wake(); }

    private:
        void run() override;
        bool deliver(const FlowReceiver::Ready& ready);
        bool deliver_gap(const FlowReceiver::Ready& ready, const Provenance& provenance);
        bool would_overtake_earlier_run() const;
        std::uint64_t first_unsynced() const;
        void acknowledge(std::size_t path);
        std::uint64_t waiting_topics();

        struct Way {
            std::uint64_t transmission = 0; // That told of it.
            boost::container::static_vector<wire::RunId, wire::waypoints_max + 1> hops;
        };

        std::array<Way, wire::paths_max> ways_back_; // Of the spares.
        InboundFlows& inbound_flows_;
        wire::FlowLabel label_;
        NodeName origin_name_;
        wire::Scope scope_min_;
        std::uint64_t last_serial_ = 0;    // At the fanout.
        std::uint64_t waiting_topics_ = 0; // Of the first `surveyed_` batches that are ready.
        std::size_t surveyed_ = 0;
        DurableInbox durables_;
        std::uint64_t sync_wanted_until_ = 0;
        std::uint64_t sync_told_until_ = 0;
    };

    Context& context_;
    Fanout& fanout_;
    LaneScheduler& lane_scheduler_;
    CreditPool credit_;
    std::pmr::map<FlowKey, Flow> flows_;
    /// How far each stream has been given to plain subscriptions. They outlast the origin's run.
    struct Mark {
        std::uint64_t position = 0;
        Time at{};
    };
    std::pmr::map<std::uint64_t, Mark> marks_{context_.memory.nodes()};
};

} // namespace trunkline::dataplane
