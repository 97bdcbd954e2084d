#pragma once

#include "dataplane/deliver/fanout.hh"
#include "dataplane/forward/outbound_flow.hh"

namespace trunkline::dataplane {

/// Dispatches the batches of one tenant, shard and tier, on the shard's worker: to the local
/// subscribers, and to a flow for each gateway that wants them. It also answers flushes.
class Origin final : public Job {
public:
    Origin(Context& context, Fanout& fanout, LaneScheduler& lane_scheduler, wire::FlowLabel label);

    void on_publish(unsigned from, message::Publish&& publish);
    void on_flush(unsigned from, const message::Flush& flush);
    void on_ack(wire::RunId destination, const wire::AckFields& ack);
    void on_new_table();
    void on_tick();

    /// True if a stop now would lose frames.
    bool holds_frames() const;
    bool holds_frames_for(wire::RunId destination) const;

private:
    struct Request {
        unsigned from;
        std::variant<message::Publish, message::Flush> body;
    };
    struct Barrier {
        unsigned from;
        message::Flush flush;
        std::uint64_t ordinal; // Of the last batch before it.
    };

    /// A gateway that wants some of the batch being dispatched.
    struct Recipient {
        OutboundFlow* flow;
        std::uint32_t frames;
        DropPolicy policy;
    };
    /// The frames that anyone behind a first hop wants. They all get the same, and each filters
    /// again.
    struct Selection {
        Picks picks;
        std::optional<Batch> batch;
    };

    void run() override;
    bool has_room(const Batch& batch);
    void find_recipients(const Batch& batch);
    std::size_t dispatch(const message::Publish& publish);
    void offer(const Recipient& recipient, const Batch& batch, BatchInfo info);
    ShedQueue::Entry entry_for(const Destination& destination, const Batch& batch, BatchInfo info);
    void abandon(OutboundFlow& flow);
    void note_loss(const Destination& destination, Time sealed_at);
    std::optional<message::Flushed> judge(const Barrier& barrier) const;
    void answer_barriers();

    Context& context_;
    Fanout& fanout_;
    OutboundFlow::FlowGroup group_;
    std::pmr::list<Request> requests_;
    std::pmr::vector<Recipient> recipients_;
    std::pmr::map<wire::RunId, Selection> selections_;
    std::optional<Recipient> full_; // Whom the first request waits for; saves matching it again.
    std::pmr::list<Barrier> barriers_;
    std::uint64_t ordinal_ = 0;
    Time newest_loss_ = Time::min(); // When the newest batch that was lost had been sealed.
    NodeName lost_to_;
};

} // namespace trunkline::dataplane
