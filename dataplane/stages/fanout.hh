#pragma once

#include "dataplane/core/context.hh"

namespace trunkline::dataplane {

/// Passes batches to the workers that have subscribers for their topics. Each tenant, shard and
/// tier has its own allowance with each worker, so a subscriber that waits slows only what it
/// reads.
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

private:
    struct Allowance {
        unsigned undelivered = 0;
        WaitList waiting;
    };

    bool has_room_where(wire::FlowLabel label, Job& job, auto is_wanted_by);

    Context& context_;
    std::pmr::map<std::pair<wire::FlowLabel, unsigned>, Allowance> allowances_; // Those in use.
};

} // namespace trunkline::dataplane
