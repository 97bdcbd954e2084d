#pragma once

#include "base/text/fixed_string.hh"
#include "base/time.hh"
#include "dataplane/counters.hh"
#include "dataplane/match/interest.hh"
#include "store/request.hh"
#include "wire/bundle.hh"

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

/// Whether a destination has a route. Without one it passes through the last three in order.
enum class Reach : std::uint8_t {
    routed,
    interrupted, // Flows fill, and then slow their publishers.
    unreachable, // Bulk goes to the store. Flows keep what may be shed, as far as it fits.
    abandoned,   // Flows hold nothing, and only count what it misses, in case it returns.
};

/// A neighbour whose lanes work.
struct Hop {
    wire::RunId run = 0;
    std::vector<LaneRef> lanes;
    std::size_t base_lanes = 1; // These are dealt out to the shards. The rest are spares for all.

    LaneRef lane_for(std::uint16_t shard) const { return lanes[shard % base_lanes]; }
    std::span<const LaneRef> spares() const { return std::span(lanes).subspan(base_lanes); }
};

/// As it leaves for the first of `hops`, the last of which is its destination.
inline wire::Leg leg_along(std::span<const wire::RunId> hops, Bytes fields) {
    const auto waypoints = hops.subspan(1, std::max<std::size_t>(hops.size(), 2) - 2);
    return {hops.back(), fields, std::as_bytes(waypoints), wire::LegHeader::source_routed};
}

/// Another path to a destination, for copies.
struct Spare {
    std::vector<wire::RunId> path;
    std::vector<wire::RunId> way_back; // Its relays, last first.
    Duration round_trip{};
};

struct Destination {
    wire::RunId run = 0;
    NodeName name;
    bool is_in_our_region = false;
    Reach reach = Reach::interrupted;
    std::vector<wire::RunId> path; // From the first hop to `run`. Empty unless routed.
    std::vector<Spare> spares;     // Fewer than wire::paths_max.
    bool is_source_routed = false;
    bool sheds = false;       // A link on the path is set to slow no publisher.
    bool is_draining = false; // Its publishers are moving to other gateways.
    bool is_closing = false;  // Its clients have gone, and only durable subscriptions are left.
    /// Of two runs with one name, only the older is owed frames for durable subscriptions.
    bool is_heir = false;
    Duration round_trip{}; // It is kept fresh only while that gateway has consumers of queues.
    wire::RunId transit_hop = 0; // For others' bundles that name no waypoints.
    std::shared_ptr<const InterestSet> interests;
    std::uint64_t interests_version = 0;
    std::shared_ptr<PeerTraffic> traffic;

    wire::RunId first_hop() const { return path.empty() ? 0 : path.front(); }

    /// As it leaves for the first hop.
    wire::Leg leg(Bytes fields) const {
        return is_source_routed ? leg_along(path, fields) : wire::Leg{run, fields};
    }
};

/// How many clients in a row a publisher waits for. It is 1 for a full subscription, and more if
/// that one's client is held as a publisher in its turn. 0 is no hold. In a cycle it counts up to
/// `cycle_depth`, as a distance vector does, and that is how a deadlock is found.
using HoldDepth = std::uint8_t;
inline constexpr HoldDepth cycle_depth = 12;

/// Subscriptions that are full, here or at any gateway in reach. Frames that they want must wait.
struct Holds {
    HoldDepth depth;
    std::shared_ptr<const InterestSet> interests;
};

/// This gateway's durable subscriptions.
struct Durables {
    struct Durable {
        std::uint32_t id; // Of its filter, which every one has.
        storage::HolderId holder;
        TenantId tenant;
        wire::Scope scope;
        std::uint64_t since_version; // As command::Start's.
        std::string topic;
        std::vector<std::uint64_t> digests; // What a wire::Loss can call it.
    };

    std::shared_ptr<const InterestSet> interests = std::make_shared<InterestSet>();
    std::vector<Durable> all; // Sorted by id.
};

/// Where frames go. The control core builds a new one for every change, and all workers share it.
struct ForwardingTable {
    NodeName self;
    std::uint64_t serial = 0;
    bool is_joining = false; // Who wants what is not known yet, so published frames wait.
    std::vector<Hop> hops;   // Sorted by run.
    std::vector<Destination> destinations;                     // Sorted by run.
    std::vector<std::shared_ptr<const InterestSet>> by_worker; // What local subscribers want.
    std::vector<Holds> holds;                                  // The deepest first.
    /// Null until those of the last run are in force.
    std::shared_ptr<const Durables> durables = std::make_shared<Durables>();
    bool has_durables = false; // Here, or at any destination.
    bool hedges = false;
    std::vector<std::string> twin_topics;

    const Hop* find_hop(wire::RunId run) const { return find_in(hops, run); }
    const Destination* find(wire::RunId run) const { return find_in(destinations, run); }

private:
    template <typename Entry>
    static const Entry* find_in(const std::vector<Entry>& entries, wire::RunId run) {
        const auto found = std::ranges::lower_bound(entries, run, {}, &Entry::run);
        return found != entries.end() && found->run == run ? &*found : nullptr;
    }
};

} // namespace trunkline::dataplane
