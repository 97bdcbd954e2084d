#pragma once

#include "dataplane/core/context.hh"

namespace trunkline::dataplane {

/// This worker's right to send on lanes, its own and other workers'. It may have
/// `prefetch_bundles` committed to each lane and not yet sent.
class Outlets {
public:
    explicit Outlets(Context& context) : context_(context), outlets_(context.memory.nodes()) {}

    /// If there is no room, `job` is woken when there may be.
    bool has_room(LaneRef lane, Job& job);

    bool has_room(LaneRef lane) {
        return outlets_[lane.id].committed < context_.settings.prefetch_bundles;
    }
    bool knows(TaskId lane) const { return outlets_.contains(lane); }

    /// Its header is null if there is no memory for one.
    wire::Bundle wrap(const wire::Envelope& envelope, std::span<const wire::Leg> legs,
                      wire::Slice payload);

    void send(LaneRef lane, wire::Bundle bundle);

    /// For an acknowledgement, which needs no room and goes ahead of the data.
    void send_urgently(LaneRef lane, wire::Bundle bundle);

    void on_transmitted(const message::Transmitted& transmitted);
    void on_new_table();

private:
    struct Outlet {
        std::size_t committed = 0;
        bool is_in_table = true;
        WaitList waiting;
    };

    Context& context_;
    std::pmr::map<TaskId, Outlet> outlets_;
};

} // namespace trunkline::dataplane
