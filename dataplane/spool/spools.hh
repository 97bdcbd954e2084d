#pragma once

#include "dataplane/commands.hh"
#include "dataplane/publish/publisher_queues.hh"
#include "dataplane/publish/survey.hh"
#include "dataplane/spool/gateway_spool.hh"

namespace trunkline::dataplane {

/// One Origin's spools. It moves batches between them and the flows as gateways go and come back.
class Spools {
public:
    Spools(FlowGroup& group, LossBook& losses)
        : group_(group), context_(group.context), losses_(losses),
          spools_(context_.memory.nodes()) {}

    bool empty() const { return spools_.empty(); }
    void resume(const command::Resume& resume);

    /// Takes those frames of a batch that cannot go to the flow now, and leaves the rest with the
    /// recipient. Returns whether any are left.
    bool divert(const Batch& batch, Survey::Recipient& recipient, OutboundFlow& flow,
                const BatchInfo& info);
    /// A gap for a gateway, behind all that is held for it.
    void skip(const Losses& losses, OutboundFlow& flow);

    /// The flow's destination has ended its run.
    void on_ended(OutboundFlow& flow);
    /// Its destination is no longer an heir.
    void on_promoted(OutboundFlow& flow);
    /// Once the flows follow a new table, and at each tick.
    void review();
    void on_settled(const OutboundFlow& flow, const OutboundFlow::SentList& settled);
    void on_leave(TaskId publisher);
    void hurry();

    void replay(const PublisherQueues& queues, Budget& budget);
    void list_obstacles(std::pmr::vector<Obstacle>& obstacles) const;

    /// Makes `answer` as bad as it must be. False if it is too early to tell.
    bool judge(const Flushing& flush, wire::FlushLevel level, message::Flushed& answer);
    bool holds_frames_in_memory() const;

private:
    struct Entry {
        Entry(FlowGroup& group, LossBook& losses, const NodeName& name)
            : spool(group, losses, name) {}

        GatewaySpool spool;
        wire::RunId run = 0; // Of its gateway, if the table has it.
    };

    Entry* find(const Destination& destination);
    Entry& spool_for(const NodeName& name);
    void recall_if_away(OutboundFlow& flow);
    void follow(Entry& entry);

    FlowGroup& group_;
    Context& context_;
    LossBook& losses_;
    std::pmr::map<std::uint64_t, Entry> spools_; // By the hash of the gateway's name.
};

} // namespace trunkline::dataplane
