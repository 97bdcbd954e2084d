#include "dataplane/stages/outbound_flow.hh"

namespace trunkline::dataplane {
namespace {

/// Flows without a route may fill this much of the pool. The rest is for those that can move.
constexpr unsigned stranded_percent_max = 50;

/// How long a bundle waits for a flow that shares it, beyond two of that flow's round trips.
constexpr Duration party_patience = std::chrono::milliseconds(100);

} // namespace

OutboundFlow::Family::Family(Context& worker, Outlets& worker_outlets, Job& shard_job,
                             std::uint16_t shard)
    : context(worker), outlets(worker_outlets), origin(shard_job), label{.shard = shard},
      flows(worker.memory.nodes()) {
    party.reserve(wire::legs_max);
    legs.reserve(wire::legs_max);
}

OutboundFlow::OutboundFlow(Family& family, const Destination& destination)
    : Job(family.context.scheduler), sender(family.context.now, family.context.memory.nodes()),
      family_(family), destination_(&destination),
      hop_(family.context.table->find_hop(destination.first_hop())) {
    sender.on_path_change(destination.path.size() > 1);
}

void OutboundFlow::follow(const Destination& destination) {
    const Hop* hop = family_.context.table->find_hop(destination.first_hop());
    const std::uint16_t shard = family_.label.shard;
    const bool has_same_lanes =
        hop != nullptr && hop_ != nullptr && hop->lane_for(shard) == hop_->lane_for(shard) &&
        std::ranges::mismatch(hop_->spares(), hop->spares()).in1 == hop_->spares().end();
    if (!has_same_lanes || destination.path != destination_->path) {
        sender.on_path_change(destination.path.size() > 1);
    }
    destination_ = &destination;
    hop_ = hop;
    wake();
}

bool OutboundFlow::is_full() const {
    const Context& context = family_.context;
    if (sender.memory_bytes() >= context.settings.flow_window_bytes) {
        return true;
    }
    return hop_ != nullptr ? sender.is_backed_up()
                           : context.memory.published.is_fuller_than(stranded_percent_max);
}

void OutboundFlow::run() {
    while (hop_ != nullptr && gather_party()) {
        const std::optional<LaneRef> lane = choose_lane();
        if (!lane || !send(*lane)) {
            break;
        }
    }
    family_.party.clear();
}

// Waiting for a slower flow costs no throughput, since publishers go at the slowest one's pace
// anyway. That flow takes this one along when it moves; if it does not, the tick wakes this one.
bool OutboundFlow::gather_party() {
    const Time now = family_.context.now;
    std::optional<FlowSender::Departure> own = sender.peek(now);
    if (!own) {
        return false;
    }
    const std::byte* const payload = own->is_resend ? nullptr : own->payload.bytes.data();
    const Duration waited = now - own->queued_at;
    family_.party.clear();
    family_.party.emplace_back(this, std::move(*own));
    for (auto& [run, other] : family_.flows) {
        if (payload == nullptr || family_.party.size() == wire::legs_max) {
            break;
        }
        if (&other == this || other.hop_ != hop_ || !other.sender.has_yet_to_send(payload)) {
            continue;
        }
        if (auto next = other.sender.peek(now); next && next->payload.bytes.data() == payload) {
            family_.party.emplace_back(&other, std::move(*next));
        } else if (waited < party_patience + 2 * other.sender.round_trip()) {
            return false;
        }
    }
    return true;
}

// Spares are used on direct paths only. Through relays a flow needs its order to tell loss quickly.
std::optional<LaneRef> OutboundFlow::choose_lane() {
    const LaneRef own = hop_->lane_for(family_.label.shard);
    if (family_.outlets.has_room(own, *this)) {
        return own;
    }
    const auto& [flow, departure] = family_.party.front();
    if (destination_->path.size() == 1 && family_.party.size() == 1 &&
        departure.kind == wire::BundleKind::data) {
        for (const LaneRef spare : hop_->spares()) {
            if (family_.outlets.has_room(spare)) {
                sender.expect_reordering();
                return spare;
            }
        }
    }
    return std::nullopt;
}

bool OutboundFlow::send(LaneRef lane) {
    const Context& context = family_.context;
    family_.legs.clear();
    for (const auto& [flow, departure] : family_.party) {
        family_.legs.push_back(flow->destination_->leg(object_bytes(departure.fields)));
    }
    const FlowSender::Departure& first = family_.party.front().second;
    wire::Bundle bundle =
        family_.outlets.wrap({first.kind, context.settings.run, family_.label, first.flags},
                             family_.legs, first.payload);
    if (!bundle.header) {
        return false;
    }
    family_.outlets.send(lane, std::move(bundle));
    for (const auto& [flow, departure] : family_.party) {
        flow->sender.commit(departure, context.now);
        if (flow != this) {
            flow->wake();
        }
    }
    if (first.is_resend) {
        (*destination_->traffic)[family_.label.shard].bundles_resent.add();
    }
    family_.origin.wake();
    return true;
}

} // namespace trunkline::dataplane
