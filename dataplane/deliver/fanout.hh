#pragma once

#include "dataplane/runtime/context.hh"

namespace trunkline::dataplane {

/// Passes batches to the workers that have subscribers for their topics. Each tenant, shard and
/// tier has its own allowance with each worker, so a subscriber that waits slows only what it
/// reads. A job calls has_room() before each send().
class Fanout {
public:
    explicit Fanout(Context& context) : context_(context), allowances_(context.memory.nodes()) {}

    /// If there is no room, `job` is woken when there may be.
    bool has_room(wire::FlowLabel label, const Batch& batch, Job& job);
    bool has_room_for_gap(wire::FlowLabel label, Job& job);

    /// Returns false if no worker wants any of it.
    bool send(wire::FlowLabel label, const Batch& batch);
    void send(wire::FlowLabel label, const Gap& gap);

    void on_delivered(unsigned worker, const message::Delivered& delivered);

    /// While a job has precedence for some topics, as wire::topic_bits(), others of its label wait
    /// with theirs, unless they had it first. No bits end it.
    void set_precedence(wire::FlowLabel label, Job& job, std::uint64_t topics);

    /// For a drain. The checkpoint is passed once all that was sent has reached the subscriptions.
    void set_checkpoint();
    bool has_passed_checkpoint() const;

private:
    struct Allowance {
        unsigned undelivered = 0;
        unsigned before_checkpoint = 0;
        WaitList waiting;
    };

    struct Precedence {
        Job* job;
        std::uint64_t topics;
    };

    bool must_yield(wire::FlowLabel label, const Batch& batch, const Job& job) const;
    bool has_room_where(wire::FlowLabel label, Job& job, auto is_wanted_by);

    Context& context_;
    std::pmr::map<std::pair<wire::FlowLabel, unsigned>, Allowance> allowances_; // Those in use.
    std::pmr::multimap<wire::FlowLabel, Precedence> precedence_{context_.memory.nodes()};
    WaitList yielding_;
};

} // namespace trunkline::dataplane
