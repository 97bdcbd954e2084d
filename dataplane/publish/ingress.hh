#pragma once

#include "dataplane/publish/batcher.hh"

namespace trunkline::dataplane {

class Publisher;

/// The batchers that this worker's clients publish into.
class Ingress {
public:
    explicit Ingress(Context& context)
        : context_(context), tenancies_(context.memory.nodes()), flushing_(context.memory.nodes()) {
    }

    void on_dispatched(const message::Dispatched& dispatched);
    void on_flushed(const message::Flushed& flushed);
    void on_tick();
    bool holds_frames() const;

private:
    friend class Publisher;

    /// One tenant's batchers. They last as long as the gateway, as its flows do.
    struct Tenancy {
        Tenancy(Context& context, TenantId tenant);

        Batcher& batcher(std::uint16_t shard, wire::Tier tier) {
            return *batchers[2 * shard + (tier == wire::Tier::telemetry ? 1 : 0)];
        }

        Account& account;
        std::pmr::vector<std::optional<Batcher>> batchers;
        std::size_t gathering_bytes = 0;
    };

    /// Null if there are too many.
    Tenancy* tenancy_of(TenantId tenant);

    Context& context_;
    std::pmr::map<TenantId, Tenancy> tenancies_;
    WaitList memory_waiters_;
    std::pmr::map<TaskId, Publisher*> flushing_;
};

} // namespace trunkline::dataplane
