#pragma once

#include "dataplane/runtime/context.hh"

namespace trunkline::dataplane {

/// Decides which of this worker's flows sends next on a lane, whichever worker owns the lane. A
/// job calls has_room(), wrap() and send(). Up to `prefetch_bundles` may wait in each send queue,
/// and fewer on a slow lane.
///
/// A full lane is shared by start-time fair queueing: equally in bytes between tenants, and within
/// a tenant's part as `telemetry_per_bulk` says.
class LaneScheduler {
public:
    explicit LaneScheduler(Context& context) : context_(context), lanes_(context.memory.nodes()) {}

    /// If there is no room, or it is another's turn, `job` is woken when that may have changed. It
    /// must then ask again or stop waiting, since others may be waiting for it to take its turn.
    bool has_room(LaneRef lane, wire::FlowLabel label, Job& job);

    /// The same, but nobody is woken.
    bool has_room(LaneRef lane, wire::FlowLabel label);

    /// True if another tenant, or the tenant's other tier, has of late had more of its share.
    bool is_underserved(LaneRef lane, wire::FlowLabel label);

    bool knows(TaskId lane) const { return lanes_.contains(lane); }

    /// Its header is null if there is no memory for one.
    wire::Bundle wrap(const wire::Envelope& envelope, std::span<const wire::Leg> legs,
                      Slice payload);

    void send(LaneRef lane, wire::FlowLabel label, wire::Bundle bundle);

    /// For an acknowledgement, which needs no room and goes ahead of the data.
    void send_urgently(LaneRef lane, wire::Bundle bundle);

    void on_transmitted(const message::Transmitted& transmitted);
    void on_new_table();
    void on_tick();

private:
    struct Line {
        std::uint64_t turn = 0;       // On its tenant's clock.
        std::size_t recent_bytes = 0; // They fade with each tick.
        WaitList waiting;
    };
    struct Share {
        std::uint64_t turn = 0; // On the lane's clock.
        std::uint64_t clock = 0;
        Line telemetry;
        Line bulk;

        Line& line(wire::Tier tier) { return tier == wire::Tier::telemetry ? telemetry : bulk; }
        std::size_t recent_bytes() const { return telemetry.recent_bytes + bulk.recent_bytes; }
        bool is_waiting() const { return !telemetry.waiting.empty() || !bulk.waiting.empty(); }
    };
    struct LaneState {
        explicit LaneState(std::pmr::memory_resource* memory) : shares(memory) {}

        /// The waiting share that goes before this label, or null.
        Share* ahead_of(wire::FlowLabel label);

        /// By count, so that room comes one bundle at a time, and every tenant has one ready for
        /// it.
        bool has_room(std::size_t bundles_max) const {
            return committed == 0 ||
                   (committed < bundles_max && (committed + 1) * largest_bytes <= bytes_max);
        }

        std::size_t committed = 0;
        std::size_t largest_bytes = 0; // Of recent bundles.
        std::size_t bytes_max = SIZE_MAX;
        bool is_in_table = true;
        std::uint64_t clock = 0; // The turn of the last bundle sent.
        std::pmr::map<TenantId, Share> shares;
    };

    LaneState& state_of(LaneRef lane) {
        return lanes_.try_emplace(lane.id, context_.memory.nodes()).first->second;
    }

    Context& context_;
    std::pmr::map<TaskId, LaneState> lanes_;
};

} // namespace trunkline::dataplane
