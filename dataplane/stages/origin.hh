#pragma once

#include "dataplane/stages/fanout.hh"
#include "dataplane/stages/outbound_flow.hh"

namespace trunkline::dataplane {

/// One of this gateway's shards, on the worker that owns it. It gives each published batch to the
/// local subscribers and to a flow for each gateway that wants it, and answers flushes.
class Origin final : public Job {
public:
    Origin(Context& context, Fanout& fanout, Outlets& outlets, std::uint16_t shard);

    void on_publish(unsigned from, message::Publish&& publish);
    void on_flush(unsigned from, const message::Flush& flush);
    void on_ack(wire::RunId destination, const wire::AckFields& ack);
    void on_new_table();
    void on_tick();

    /// True if a stop now would lose frames.
    bool holds_frames() const;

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

    void run() override;
    bool has_room(const Batch& batch);
    void dispatch(const message::Publish& publish);
    Batch selection_for(wire::RunId hop, const Batch& batch);
    void offer(const Destination& destination, const Batch& batch, FlowSender::Mark mark);
    void abandon(OutboundFlow& flow);
    void note_loss(const Destination& destination, Time sealed_at);
    std::optional<message::Flushed> judge(const Barrier& barrier) const;
    void answer_barriers();

    Context& context_;
    Fanout& fanout_;
    std::uint16_t shard_;
    OutboundFlow::Family family_;
    std::pmr::list<Request> requests_;
    std::pmr::map<wire::RunId, Batch> selections_; // By first hop, of the batch being dispatched.
    std::size_t batch_bytes_max_ = 0;              // By the flows that it went to.
    std::pmr::list<Barrier> barriers_;
    std::uint64_t ordinal_ = 0;
    Time newest_loss_ = Time::min(); // When the newest batch that was lost had been sealed.
    NodeName lost_to_;
};

} // namespace trunkline::dataplane
