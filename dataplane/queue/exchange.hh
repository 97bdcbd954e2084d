#pragma once

#include "dataplane/forward/outbound_flow.hh"
#include "dataplane/queue/frame_copy.hh"

namespace trunkline::dataplane {

/// Carries one worker's deals and notes to other gateways, and to this one's workers. They arrive
/// once and in order, as message::Dealings, until a gateway is out of reach. Then both sides are
/// told of a break, and begin their sessions again.
class Exchange {
public:
    Exchange(Context& context, LaneScheduler& lane_scheduler)
        : context_(context), lane_scheduler_(lane_scheduler), tenants_(context.memory.nodes()) {}

    /// Gives each worker here its share of what has come. An empty batch is a break.
    static void hand_out(Context& context, const message::Dealings& dealings);

    bool is_routed(wire::RunId run) const;
    /// True once it is no use waiting for that gateway.
    bool is_away(wire::RunId run) const;

    void send(TenantId tenant, wire::RunId to, const wire::Note& note, std::string_view cause = {});
    /// If there is no room, `job` is woken when there may be.
    bool deal(TenantId tenant, wire::RunId to, const FrameCopy& frame, bool is_urgent, Job& job);

    void on_ack(TenantId tenant, wire::RunId from, const wire::AckFields& ack);
    void on_new_table();
    void on_tick();
    bool holds_frames_for(wire::RunId run) const;
    /// For gateways that have a route.
    bool holds_frames() const;

private:
    /// One tenant's flows. Their shard is this worker's number, so that their answers come here.
    class Flows final : public Job {
    public:
        Flows(Exchange& exchange, TenantId tenant);

        void send(wire::RunId to, const wire::Note& note, std::string_view cause);
        bool deal(wire::RunId to, const FrameCopy& frame, bool is_urgent, Job& job);
        void on_ack(wire::RunId from, const wire::AckFields& ack);
        void on_new_table();
        /// Returns true once it can go.
        bool on_tick();
        bool holds_frames_for(wire::RunId run) const;

    private:
        struct Outbox {
            explicit Outbox(std::pmr::memory_resource* memory) : notes(memory), frames(memory) {}

            bool is_empty() const { return notes.empty() && frames.empty(); }

            // With their causes. They come behind the frames.
            std::pmr::list<std::pair<wire::Note, std::pmr::string>> notes;
            BatchWriter frames;
        };

        void run() override;
        Outbox& outbox_for(wire::RunId run);
        OutboundFlow* flow_to(wire::RunId run);
        bool write_notes(Outbox& outbox) const;
        void pass_on(wire::RunId run, Outbox& outbox);
        void recall_from_absent();

        Exchange& exchange_;
        Context& context_;
        FlowGroup group_;
        std::pmr::map<wire::RunId, Outbox> outboxes_;
        WaitList waiting_;
        Time used_at_;
    };

    Flows& flows_of(TenantId tenant) {
        return tenants_.try_emplace(tenant, *this, tenant).first->second;
    }

    Context& context_;
    LaneScheduler& lane_scheduler_;
    std::pmr::map<TenantId, Flows> tenants_;
};

} // namespace trunkline::dataplane
