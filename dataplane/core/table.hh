#pragma once

#include "dataplane/core/counters.hh"
#include "dataplane/core/interest.hh"
#include "wire/bundle.hh"
#include "wire/fixed_string.hh"

#include <memory>

namespace trunkline::dataplane {

/// `<region>_<agent>`, each of up to 64 bytes.
using NodeName = FixedString<129>;

/// Names a lane or a client's connection. No id is used twice in a run.
using TaskId = std::uint64_t;

struct LaneRef {
    TaskId id = 0;
    unsigned worker = 0;

    bool operator==(const LaneRef&) const = default;
};

/// How a destination stands. Without a route it passes through the last three in order.
enum class Reach : std::uint8_t {
    routed,
    interrupted, // Flows fill, and then slow their publishers.
    unreachable, // Flows keep what they hold, and shed what does not fit.
    abandoned,   // Flows hold nothing, but keep their numbers in case the same run returns.
};

struct Destination {
    wire::RunId run = 0;
    NodeName name;
    Reach reach = Reach::interrupted;
    std::vector<LaneRef> lanes; // To the next hop. Empty unless routed.
    std::shared_ptr<const InterestSet> interests;
    std::shared_ptr<PeerTraffic> traffic;

    LaneRef lane_for(std::uint16_t shard) const {
        return lanes.empty() ? LaneRef{} : lanes[shard % lanes.size()];
    }
};

/// Where frames go. The control core builds a new one for every change, and all workers share it.
struct ForwardingTable {
    std::vector<Destination> destinations;                     // Sorted by run.
    std::vector<std::shared_ptr<const InterestSet>> by_worker; // What local subscribers want.

    const Destination* find(wire::RunId run) const {
        const auto found = std::ranges::lower_bound(destinations, run, {}, &Destination::run);
        return found != destinations.end() && found->run == run ? &*found : nullptr;
    }
};

} // namespace trunkline::dataplane
