#pragma once

#include "dataplane/flow/flow_sender.hh"
#include "dataplane/stages/outlets.hh"

namespace trunkline::dataplane {

/// A FlowSender on its path. Flows of one shard that share a first hop send a bundle that they all
/// hold as one, with a leg for each.
class OutboundFlow final : public Job {
public:
    /// What the flows of one shard have in common.
    struct Family {
        Family(Context& worker, Outlets& worker_outlets, Job& shard_job, std::uint16_t shard);

        Context& context;
        Outlets& outlets;
        Job& origin; // Woken when a flow has room again.
        wire::FlowLabel label;
        std::pmr::map<wire::RunId, OutboundFlow> flows;

        // Scratch space for the bundle being sent.
        std::vector<std::pair<OutboundFlow*, FlowSender::Departure>> party;
        std::vector<wire::Leg> legs;
    };

    OutboundFlow(Family& family, const Destination& destination);

    /// For each new table. The old one is still alive.
    void follow(const Destination& destination);

    const Destination& destination() const { return *destination_; }

    /// A full flow slows its publishers, or sheds if the destination is unreachable.
    bool is_full() const;

    FlowSender sender;

private:
    void run() override;
    bool gather_party();
    std::optional<LaneRef> choose_lane();
    bool send(LaneRef lane);

    Family& family_;
    const Destination* destination_;
    const Hop* hop_;
};

} // namespace trunkline::dataplane
