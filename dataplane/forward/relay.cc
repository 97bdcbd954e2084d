#include "dataplane/forward/relay.hh"

namespace trunkline::dataplane {
namespace {

constexpr Duration mark_after = std::chrono::milliseconds(5);
constexpr std::size_t queue_bytes_max = 32 * mib;

/// Beyond this, the memory is kept for the flows that end here, which were promised it.
constexpr unsigned pool_percent_max = 85;

// A flow keeps to one lane, and so stays in order. Each spare takes its share of the flows from the
// lanes before it, so a lane that comes or goes moves no others.
LaneRef lane_for(const Hop& hop, const wire::Envelope& envelope) {
    LaneRef lane = hop.lane_for(envelope.label.shard);
    std::uint64_t hash = envelope.source + envelope.label.shard;
    for (std::size_t index = hop.base_lanes; index < hop.lanes.size(); ++index) {
        hash = (hash ^ hash >> 32U) * 0x9e3779b97f4a7c15U;
        lane = (hash >> 32U) % (index + 1) == 0 ? hop.lanes[index] : lane;
    }
    return lane;
}

} // namespace

Relay::Queue::Queue(Relay& relay, LaneRef lane, wire::FlowLabel label)
    : Job(relay.context_.scheduler), entries(relay.context_.memory.nodes()), relay_(relay),
      lane_(lane), label_(label) {}

void Relay::Queue::run() {
    Context& context = relay_.context_;
    for (; !entries.empty() && relay_.lane_scheduler_.has_room(lane_, label_, *this);
         entries.pop_front()) {
        Entry& entry = entries.front();
        auto prefix = load<wire::BundlePrefix>(entry.bundle.header->data);
        // Waiting for other tenants' turns is no sign that this one sends too much.
        if (context.now - entry.queued_at > mark_after &&
            (memory_bytes > queue_bytes_max / 8 ||
             !relay_.lane_scheduler_.is_underserved(lane_, label_))) {
            prefix.flags |= wire::BundlePrefix::marked;
            store(entry.bundle.header->data, prefix);
            context.counters.bundles_marked.add();
        }
        context.counters.bundles_relayed.add();
        context.counters.bytes_relayed.add(prefix.payload_bytes);
        memory_bytes -= entry.memory_bytes;
        relay_.lane_scheduler_.send(lane_, label_, std::move(entry.bundle));
    }
    assert(entries.empty() == (memory_bytes == 0));
}

Relay::Relay(Context& context, LaneScheduler& lane_scheduler)
    : context_(context), lane_scheduler_(lane_scheduler), queues_(context.memory.nodes()) {
    onward_.reserve(wire::legs_max);
    legs_.reserve(wire::legs_max);
}

void Relay::drop(BundleDrop reason, std::size_t count) {
    context_.counters.bundle_drops[reason].add(count);
}

/// Takes the next hop off the leg. Null if it is not a neighbour whose lanes work.
const Hop* Relay::advance(wire::Leg& leg) const {
    const ForwardingTable& table = *context_.table;
    if (!leg.waypoints.empty()) {
        const auto next = load<wire::RunId>(leg.waypoints.data());
        leg.waypoints = leg.waypoints.subspan(sizeof next);
        return table.find_hop(next);
    }
    if ((leg.flags & wire::LegHeader::source_routed) != 0) {
        return table.find_hop(leg.destination);
    }
    const Destination* destination = table.find(leg.destination);
    return destination != nullptr ? table.find_hop(destination->transit_hop) : nullptr;
}

void Relay::forward(const wire::BundleView& view, const Slice& payload) {
    const wire::BundleHeader& header = view.header();
    if (header.ttl <= 1 || header.trail_count >= wire::ttl_initial) {
        drop(BundleDrop::ttl_expired);
        return;
    }
    onward_.clear();
    view.for_each_leg([this](wire::Leg leg) {
        if (leg.destination == context_.settings.run) {
            return;
        }
        if (const Hop* hop = advance(leg)) {
            onward_.emplace_back(hop, leg);
        } else {
            drop(BundleDrop::no_route);
        }
    });

    std::array<std::byte, wire::ttl_initial * sizeof(wire::RunId)> trail;
    std::byte* trail_end = store(trail.data(), view.trail());
    if ((header.prefix.flags & wire::BundlePrefix::traced) != 0) {
        trail_end = store(trail_end, context_.settings.run);
    }
    const wire::Envelope envelope{header.prefix.kind,
                                  header.source,
                                  header.label(),
                                  header.prefix.flags,
                                  static_cast<std::uint8_t>(header.ttl - 1),
                                  {trail.data(), trail_end}};

    std::ranges::sort(onward_, {}, [](const auto& entry) { return entry.first; });
    for (auto next = onward_.begin(); next != onward_.end();) {
        const Hop* hop = next->first;
        for (legs_.clear(); next != onward_.end() && next->first == hop; ++next) {
            legs_.push_back(next->second);
        }
        send(*hop, envelope, payload);
    }
}

void Relay::send(const Hop& hop, const wire::Envelope& envelope, const Slice& payload) {
    const LaneRef lane = lane_for(hop, envelope);
    wire::Bundle bundle = lane_scheduler_.wrap(envelope, legs_, payload);
    if (!bundle.header) {
        drop(BundleDrop::no_memory);
        return;
    }
    if (envelope.kind == wire::BundleKind::ack) {
        lane_scheduler_.send_urgently(lane, std::move(bundle));
        return;
    }
    const wire::FlowLabel label{envelope.label.tenant, 0, envelope.label.tier};
    Queue& queue = queues_.try_emplace({lane.id, label}, *this, lane, label).first->second;
    const Memory& memory = context_.memory;
    const bool is_short = context_.accounts[label.tenant].received.is_past_half() ||
                          memory.received.is_fuller_than(pool_percent_max) ||
                          memory.headers.is_fuller_than(pool_percent_max);
    if (queue.memory_bytes >= (is_short ? 1 : queue_bytes_max)) {
        drop(BundleDrop::relay_full);
        return;
    }
    const std::size_t memory_bytes = bundle.header->capacity + chain_capacity(payload.buffer.get());
    queue.entries.push_back({std::move(bundle), memory_bytes, context_.now});
    queue.memory_bytes += memory_bytes;
    queue.wake();
}

void Relay::on_new_table() {
    std::erase_if(queues_, [this](const auto& entry) {
        const bool is_gone = !lane_scheduler_.knows(entry.first.first);
        drop(BundleDrop::lane_closed, is_gone ? entry.second.entries.size() : 0);
        return is_gone;
    });
}

void Relay::on_tick() {
    std::erase_if(queues_, [](const auto& entry) { return entry.second.entries.empty(); });
}

} // namespace trunkline::dataplane
