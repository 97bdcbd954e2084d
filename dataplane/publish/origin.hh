#pragma once

#include "dataplane/deliver/fanout.hh"
#include "dataplane/publish/publisher_queues.hh"
#include "dataplane/publish/survey.hh"
#include "dataplane/spool/durable_inbox.hh"
#include "dataplane/spool/spools.hh"

namespace trunkline::dataplane {

class Queues;

/// Dispatches the batches of one tenant, shard and tier, on the shard's worker: to the local
/// subscribers, and to a flow or a spool for each gateway that wants them. It also answers flushes.
/// PublisherQueues decides whose batch is next, and from there on a batch waits for no flow.
class Origin final : public Job {
public:
    Origin(Context& context, Fanout& fanout, Queues& retained, LaneScheduler& lane_scheduler,
           wire::FlowLabel label);

    void on_publish(unsigned from, message::Publish&& publish);
    void on_flush(unsigned from, const message::Flush& flush);
    void on_missed(std::string_view topic);
    void on_resume(const command::Resume& resume) { spools_.resume(resume); }
    void on_pass_holds(TaskId publisher);
    void on_leave(TaskId publisher);
    /// A drain cannot wait for a slow subscriber, and a publisher that has gone cannot say so.
    void on_drain();
    void on_ack(wire::RunId destination, const wire::AckFields& ack);
    void on_new_table();
    void on_tick();
    /// True once its publishers have left and its flows have ended, so that it can go.
    bool is_over() const { return is_over_; }

    /// True if a stop now would lose frames.
    /// Of frames that a stop would lose.
    bool holds_unstored_frames() const;
    bool holds_frames() const;
    bool holds_frames_for(wire::RunId destination) const;

private:
    using Request = PublisherQueues::Request;
    using Recipient = Survey::Recipient;
    struct Barrier {
        unsigned from;
        message::Flush flush;
        std::uint64_t ordinal; // Of the last batch before it.
    };

    void run() override;
    bool dispatch_next(Budget& budget);
    void admit(Budget& budget);
    void join();
    std::size_t dispatch();
    void offer(Recipient& recipient, OutboundFlow& flow, BatchInfo info);
    const Batch& selection_for(const Recipient& recipient, wire::RunId first_hop);
    void queue(Recipient& recipient, OutboundFlow& flow, BatchInfo info);
    void find_obstacles();
    bool tell_missed();
    std::optional<message::Flushed> judge(const Barrier& barrier);
    void answer_barriers();

    Context& context_;
    Fanout& fanout_;
    Queues& retained_;
    FlowGroup group_;
    PublisherQueues queues_;
    std::pmr::list<Request> admitted_;

    // What is being dispatched: the first `joined_` of those, as one batch.
    Batch batch_;
    std::size_t joined_ = 0;
    Survey survey_;
    std::pmr::map<wire::RunId, Batch> selections_; // By first hop.

    std::pmr::list<Barrier> barriers_;
    std::uint64_t ordinal_ = 0; // Of the last batch that was dispatched.
    std::uint64_t runs_digest_ = 0;
    Time used_at_{};
    bool is_over_ = false;

    LossBook losses_{context_.memory.nodes()};
    Spools spools_{group_, losses_};
    DurableInbox durables_{context_, group_.label.tenant, *this};
    std::pmr::vector<Obstacle> obstacles_{context_.memory.nodes()}; // Scratch space.
    std::pmr::list<TopicName> missed_{context_.memory.nodes()};
};

} // namespace trunkline::dataplane
