#pragma once

#include "base/bytes.hh"
#include "base/counter.hh"
#include "wire/topic.hh"

namespace trunkline::dataplane {

/// Frames that somebody will not get.
enum class FrameDrop : std::uint8_t {
    no_subscriber,    // Nobody wanted it.
    expired,          // Its time to live ran out.
    slow_subscriber,  // A `drop` subscription was too far behind.
    subscriber_gone,  // It was queued for a subscription that ended.
    unreachable,      // Its destination had no route, and the store no room for it.
    destination_lost, // Its destination stopped, and its subscriptions with it.
    given_up,         // It may be shed, and its destination has long been away.
    congested,        // Its path was too slow, and nobody had asked to wait for it.
    refused,          // Its publisher asked for what is not offered, or had no right to send it.
    rejected,         // A subscriber gave it back, and it is not one for the dead-letter queue.
    repeated,         // Its client sent it again, and subscribers have had it.
    queue_full,       // Its queue had no room, and its sender could not wait.
    not_retained,     // It was delivered, but its tenant has too many last values.
    count
};

/// Bundles thrown away. Their flows send them again, so none of these loses a frame.
enum class BundleDrop : std::uint8_t {
    duplicate,
    no_credit,
    no_memory,
    no_route,
    lane_closed,
    queue_full,
    relay_full,
    ttl_expired,
    unknown_flow,
    unknown_kind,
    malformed,
    count
};

/// Why the gateway closed a client's connection.
enum class Eviction : std::uint8_t {
    malformed,
    stalled_subscriber,
    stalled_publisher,
    forbidden,
    over_limit,
    silent, // No login in time, or no heart-beat.
    count
};

/// Why a subscription was not made.
enum class SubscriptionRefusal : std::uint8_t {
    invalid, // Its topic, shard or id.
    limit,
    filter, // Its selector or pattern is wrong or too large.
    count
};

std::string_view name_of(FrameDrop reason);
std::string_view name_of(BundleDrop reason);
std::string_view name_of(Eviction reason);
std::string_view name_of(SubscriptionRefusal reason);

struct Volume {
    Counter frames;
    Counter bytes; // Of bodies.
};

struct alignas(cache_line_bytes) WorkerCounters {
    Volume published;
    Volume delivered;
    CounterSet<FrameDrop> frame_drops;
    CounterSet<BundleDrop> bundle_drops;
    CounterSet<Eviction> evictions;
    CounterSet<SubscriptionRefusal> subscription_refusals;
    Counter gaps;
    Counter dead_letters;
    Counter queues; // With the retained frames.
    Counter bundles_relayed;
    Counter bytes_relayed;
    Counter bundles_marked;
    Counter ring_depth; // Bundles committed to this worker's lanes and not yet sent.
    Counter busy_ns;
    Counter spin_ns;
    Counter sleeps;
    Counter longest_turn_ns; // Of the last half minute, or of up to a whole one.
    Counter tenants;
    Counter task_ticks;
    Counter holds;        // Times that a subscription became full.
    Counter last_tick_ns; // On the monotonic clock. A worker that is stuck stops advancing it.
};

/// One shard's traffic with one peer. Only the shard's worker writes it.
struct alignas(cache_line_bytes) ShardTraffic {
    Volume sent;
    Volume received;
    Counter bundles_resent;
    // Of bundles on spare paths.
    Counter copies_sent;
    Counter copy_bytes; // Of their payloads.
    Counter copies_arrived;
    Counter copies_won;     // They came first.
    Counter copy_won_at_ns; // On the monotonic clock.
};

using PeerTraffic = std::array<ShardTraffic, wire::shards_max>;

} // namespace trunkline::dataplane
