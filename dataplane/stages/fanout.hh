#pragma once

#include "dataplane/core/context.hh"

namespace trunkline::dataplane {

/// Passes a shard's batches to the workers that have subscribers for them. Each shard has its own
/// allowance with each worker, so a subscriber that waits slows only the shards that it reads.
class Fanout {
public:
    explicit Fanout(Context& context);

    /// If there is no room, `job` is woken when there may be.
    bool has_room(std::uint16_t shard, const Batch& batch, Job& job);
    bool has_room_for_gap(std::uint16_t shard, Job& job);

    /// Returns false if no worker wants any of it.
    bool send(std::uint16_t shard, const Batch& batch);
    void send(std::uint16_t shard, const Gap& gap);

    void on_delivered(unsigned worker, const message::Delivered& delivered);

private:
    struct Allowance {
        unsigned undelivered = 0;
        WaitList waiting;
    };

    Allowance& allowance(std::uint16_t shard, unsigned worker) {
        return allowances_[shard * context_.settings.workers + worker];
    }
    bool has_room_where(std::uint16_t shard, Job& job, auto is_wanted_by);

    Context& context_;
    std::vector<Allowance> allowances_;
};

} // namespace trunkline::dataplane
