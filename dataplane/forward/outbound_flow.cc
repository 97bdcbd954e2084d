#include "dataplane/forward/outbound_flow.hh"

namespace trunkline::dataplane {
namespace {

/// What may wait for a slow path before the oldest is shed.
constexpr std::size_t queued_bytes_max = 8 * mib;

/// How long a bundle waits for a flow that shares it, beyond two of that flow's round trips.
constexpr Duration party_patience = std::chrono::milliseconds(100);

} // namespace

OutboundFlow::Family::Family(Context& worker, Outlets& worker_outlets, Job& origin_job,
                             wire::FlowLabel flow_label)
    : context(worker), outlets(worker_outlets), origin(origin_job), label(flow_label),
      account(worker.accounts[label.tenant]), flows(worker.memory.nodes()),
      party(worker.memory.nodes()), legs(worker.memory.nodes()) {
    ++account.users;
}

OutboundFlow::OutboundFlow(Family& family, const Destination& destination)
    : Job(family.context.scheduler), sender(family.context.now, family.context.memory.nodes()),
      family_(family), destination_(&destination),
      hop_(family.context.table->find_hop(destination.first_hop())),
      queue_(family.context.memory.nodes()) {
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

Reach OutboundFlow::reach() const {
    const Context& context = family_.context;
    const Duration patience =
        std::max(context.settings.session_wait, context.settings.link_timeout);
    const bool is_ignored =
        !sender.is_empty() && sender.unanswered_since() < context.now - patience;
    return std::max(destination_->reach, is_ignored ? Reach::unreachable : Reach::routed);
}

bool OutboundFlow::is_full() const {
    const Settings& settings = family_.context.settings;
    if (sender.memory_bytes() >= settings.flow_window_bytes) {
        return true;
    }
    if (hop_ != nullptr || waits_for_nobody(family_.label, *destination_)) {
        return sender.is_backed_up();
    }
    // Flows without a route may fill half of the tenant's memory; the rest is for those that can
    // move. Their batches may be another worker's, whose news comes a tick late.
    return family_.account.published.is_past_half() || family_.account.tight_on != 0 ||
           sender.memory_bytes() >= settings.tenant_memory_bytes / 4;
}

// Essential frames must not wait because inessential ones have filled the flow.
bool OutboundFlow::make_room(Worth worth) {
    if (worth == Worth::expendable || reach() >= Reach::unreachable || takes_at_once()) {
        return true;
    }
    if (worth == Worth::essential && queue_.is_empty() && !sender.holds_inessentials()) {
        return false;
    }
    if (!queue_.has_room_for_essentials()) {
        shed(0);
    }
    return queue_.has_room_for_essentials();
}

void OutboundFlow::push(const Batch& batch, Mark mark) {
    sender.push(batch, mark, family_.context.now);
    Volume& sent = (*destination_->traffic)[family_.label.shard].sent;
    sent.frames.add(batch.frames);
    sent.bytes.add(batch.body_bytes);
    wake();
}

void OutboundFlow::queue(ShedQueue::Entry entry) {
    queue_.push(std::move(entry));
    shed_excess();
    wake();
}

void OutboundFlow::skip(std::uint64_t frames) {
    if (!queue_.is_empty()) {
        queue_.skip(frames);
    } else if (frames > 0) {
        sender.skip(frames);
    }
}

void OutboundFlow::shed_excess() {
    shed(family_.context.accounts.is_short(family_.account) ? 0 : queued_bytes_max);
}

void OutboundFlow::shed(std::size_t bytes_max) {
    Context& context = family_.context;
    context.counters.frame_drops[FrameDrop::congested].add(queue_.shed(bytes_max, context.now));
}

void OutboundFlow::feed() {
    if (queue_.is_empty()) {
        return;
    }
    shed_excess();
    while (!queue_.is_empty() && !is_full()) {
        const ShedQueue::Entry entry = queue_.pop();
        if (entry.skipped_before > 0) {
            sender.skip(entry.skipped_before);
        }
        if (entry.is_shed) {
            sender.skip(entry.loss);
        }
        if (entry.batch.buffer) {
            push(entry.batch, entry.mark);
        }
        family_.origin.wake();
    }
    skip(queue_.take_skipped());
}

std::pair<std::uint64_t, Time> OutboundFlow::abandon() {
    std::uint64_t frames = sender.abandon();
    Time newest_seal = sender.newest_seal();
    while (!queue_.is_empty()) {
        const ShedQueue::Entry entry = queue_.pop();
        sender.skip(entry.skipped_before + entry.batch.frames +
                    (entry.is_shed ? entry.loss.frames : 0));
        frames += entry.batch.frames;
        newest_seal =
            entry.essential.buffer ? std::max(newest_seal, entry.mark.sealed_at) : newest_seal;
    }
    skip(queue_.take_skipped());
    return {frames, newest_seal};
}

void OutboundFlow::run() {
    bool waits_for_lane = false;
    for (feed(); hop_ != nullptr && gather_party(); feed()) {
        const std::optional<LaneRef> lane = choose_lane();
        waits_for_lane = !lane;
        if (!lane || !send(*lane)) {
            break;
        }
    }
    if (!waits_for_lane) {
        stop_waiting();
    }
    family_.party.clear();
}

// Waiting for a slower flow costs no throughput, since publishers go at the slowest one's pace
// anyway, unless it sheds. That flow takes this one along when it moves; if it does not, the tick
// wakes this one.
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
        const std::optional<Worth> worth = &other != this && other.hop_ == hop_
                                               ? other.sender.unsent_worth_of(payload)
                                               : std::nullopt;
        if (!worth) {
            continue;
        }
        if (auto next = other.sender.peek(now); next && next->payload.bytes.data() == payload) {
            family_.party.emplace_back(&other, std::move(*next));
        } else if (worth == Worth::essential &&
                   waited < party_patience + 2 * other.sender.round_trip()) {
            return false;
        }
    }
    return true;
}

// Spares are used on direct paths only. Through relays a flow needs its order to tell loss quickly.
std::optional<LaneRef> OutboundFlow::choose_lane() {
    const LaneRef own = hop_->lane_for(family_.label.shard);
    if (family_.outlets.has_room(own, family_.label, *this)) {
        return own;
    }
    const auto& [flow, departure] = family_.party.front();
    if (destination_->path.size() == 1 && family_.party.size() == 1 &&
        departure.kind == wire::BundleKind::data) {
        for (const LaneRef spare : hop_->spares()) {
            if (family_.outlets.has_room(spare, family_.label)) {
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
    family_.outlets.send(lane, family_.label, std::move(bundle));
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
