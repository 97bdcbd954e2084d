#pragma once

#include "dataplane/flow/flow_sender.hh"
#include "dataplane/stages/fanout.hh"
#include "dataplane/stages/outlets.hh"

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
    class Flow final : public Job {
    public:
        Flow(Origin& origin, const Destination& destination);

        /// A full flow slows its publishers, or sheds if the destination is unreachable.
        bool is_full() const;

        FlowSender sender;
        const Destination* destination;
        LaneRef lane;

    private:
        void run() override;

        Origin& origin_;
    };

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
    void offer(const Destination& destination, const Batch& batch, FlowSender::Mark mark);
    void abandon(Flow& flow);
    void note_loss(const Destination& destination, Time sealed_at);
    std::optional<message::Flushed> judge(const Barrier& barrier) const;
    void answer_barriers();

    Context& context_;
    Fanout& fanout_;
    Outlets& outlets_;
    wire::FlowLabel label_;
    std::pmr::list<Request> requests_;
    std::pmr::map<wire::RunId, Flow> flows_;
    std::pmr::list<Barrier> barriers_;
    std::uint64_t ordinal_ = 0;
    Time newest_loss_ = Time::min(); // When the newest batch that was lost had been sealed.
    NodeName lost_to_;
};

} // namespace trunkline::dataplane
