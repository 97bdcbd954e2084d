#include "dataplane/forward/outbound_flow.hh"

namespace trunkline::dataplane {
namespace {

/// What may wait for a slow path before the oldest is shed.
constexpr std::size_t queued_bytes_max = 8 * mib;

/// How long a bundle waits for a flow that shares it, beyond two of that flow's round trips.
constexpr Duration companion_patience = std::chrono::milliseconds(100);

} // namespace

FlowGroup::FlowGroup(Context& worker, LaneScheduler& scheduler, Job& origin_job,
                     wire::FlowLabel flow_label)
    : context(worker), lane_scheduler(scheduler), origin(origin_job), label(flow_label),
      account(worker.accounts[label.tenant]), flows(worker.memory.nodes()),
      companions(worker.memory.nodes()), legs(worker.memory.nodes()),
      fields(worker.memory.nodes()) {}

// Telemetry weighs in a window as it does on a lane.
FlowPath::Shape FlowGroup::shape_of(std::span<const wire::RunId> path, Duration round_trip) const {
    return {path.size() > 1, label.tier == wire::Tier::telemetry ? telemetry_per_bulk : 1,
            round_trip};
}

Bytes FlowGroup::encode(const wire::DataLeg& leg) {
    fields.resize(leg.size());
    leg.write(fields.data());
    return fields;
}

bool FlowGroup::send(LaneRef lane, const FlowSender::Departure& departure,
                     std::span<const wire::Leg> its_legs) {
    wire::Bundle bundle =
        lane_scheduler.wrap({departure.kind, context.settings.run, label, departure.flags},
                            its_legs, departure.payload);
    if (!bundle.header) {
        return false;
    }
    lane_scheduler.send(lane, label, std::move(bundle));
    origin.wake();
    return true;
}

OutboundFlow::OutboundFlow(FlowGroup& group, const Destination& destination)
    : Job(group.context.scheduler), sender(group.context.now, group.context.memory.nodes()),
      group_(group), destination_(&destination),
      hop_(group.context.table->find_hop(destination.first_hop())),
      queue_(group.context.memory.nodes()), unacknowledged_(group.context.memory.nodes()),
      unsynced_(group.context.memory.nodes()) {
    begin_stream();
    sender.on_path_change(group_.shape_of(destination.path, destination.round_trip));
    follow_spares();
}

// What is recalled comes again behind newer batches of other topics, so those need another stream.
void OutboundFlow::begin_stream() {
    const Context& context = group_.context;
    stream_ = mix(mix(mix(context.settings.run, destination_->run), group_.label.tenant),
                  context.recalls << 16U | group_.label.shard);
}

void OutboundFlow::follow(const Destination& destination) {
    const Hop* hop = group_.context.table->find_hop(destination.first_hop());
    const std::uint16_t shard = group_.label.shard;
    const bool has_same_lanes =
        hop != nullptr && hop_ != nullptr && hop->lane_for(shard) == hop_->lane_for(shard) &&
        (!sender.may_reorder() ||
         std::ranges::mismatch(hop_->spares(), hop->spares()).in1 == hop_->spares().end());
    if (!has_same_lanes || destination.path != destination_->path) {
        sender.on_path_change(group_.shape_of(destination.path, destination.round_trip));
    }
    destination_ = &destination;
    hop_ = hop;
    follow_spares();
    wake();
}

void OutboundFlow::follow_spares() {
    sender.set_hedging(group_.context.table->hedges && !destination_->spares.empty());
    for (SpareSender& spare : spares_) {
        spare.follow(*destination_);
    }
}

Reach OutboundFlow::reach() const {
    const Context& context = group_.context;
    const Duration patience =
        std::max(context.settings.session_wait, context.settings.link_timeout);
    const bool is_ignored =
        (!is_empty() || sender.has_untold_losses()) && sender.is_ignored(context.now, patience);
    return std::max(destination_->reach, is_ignored ? Reach::unreachable : Reach::routed);
}

bool OutboundFlow::is_full() const {
    const Settings& settings = group_.context.settings;
    if (sender.memory_bytes() >= settings.flow_window_bytes) {
        return true;
    }
    if (hop_ != nullptr || waits_for_nobody(group_.label, *destination_)) {
        return sender.is_backed_up(group_.context.now);
    }
    // Flows without a route may fill half of the tenant's memory; the rest is for those that can
    // move. Their batches may be another worker's, whose news comes a tick late.
    return group_.account->published.is_past_half() || group_.account->tight_on != 0 ||
           sender.memory_bytes() >= settings.tenant_memory_bytes / 4;
}

// Essential frames must not wait because inessential ones have filled the flow.
bool OutboundFlow::make_room() {
    if (takes_at_once() || waits_for_nobody(group_.label, *destination_) ||
        reach() >= Reach::unreachable) {
        return true;
    }
    if (!queue_.holds_inessentials() && !sender.holds_inessentials()) {
        return false;
    }
    if (!queue_.has_room_for_essentials()) {
        shed(0);
    }
    return queue_.has_room_for_essentials();
}

void OutboundFlow::push(const Batch& batch, BatchInfo info) {
    if (info.stream == 0) {
        info.stream = stream_;
        info.position = ++group_.context.positions;
    }
    sender.push(batch, info, group_.context.now);
    unstored_end_ = info.is_stored() ? unstored_end_ : sender.next_sequence();
    if (info.policy != DropPolicy::expendable) {
        unacknowledged_.push_back({batch, info, sender.next_sequence()});
    }
    Volume& sent = (*destination_->traffic)[group_.label.shard].sent;
    sent.frames.add(batch.frames);
    sent.bytes.add(batch.body_bytes);
    wake();
}

void OutboundFlow::push_live(const Batch& batch, BatchInfo info) {
    if (!batch.can_expire) [[likely]] {
        return push(batch, info);
    }
    const std::uint64_t arrival_ms =
        wall_clock_ms() + sender.transit(group_.context.now) / std::chrono::milliseconds(1);
    Picks live(group_.context.memory.nodes());
    batch.for_each_frame([&](const wire::Frame& frame, Stretch one) {
        if (!frame.can_expire() || frame.expires_at_ms() > arrival_ms) {
            live.pick(one);
        }
    });
    const Batch rest = live.empty() ? Batch{}
                       : live.frames() == batch.frames
                           ? batch
                           : batch.narrow(live, group_.account->published).value_or(batch);
    group_.context.counters.frame_drops[FrameDrop::expired].add(batch.frames - rest.frames);
    if (rest.buffer) {
        push(rest, info);
    }
}

void OutboundFlow::queue(Batch batch, Batch essential, Losses loss, BatchInfo info) {
    queue_.push(std::move(batch), std::move(essential), std::move(loss), info, group_.context.now);
    shed_excess();
    wake();
}

void OutboundFlow::skip_now(const Losses& losses) {
    sender.skip(losses);
    if (losses.frames > 0) {
        unstored_end_ = sender.next_sequence() + 1; // The next bundle tells of them.
    }
}

void OutboundFlow::skip(const Losses& losses) {
    if (queue_.is_empty()) {
        skip_now(losses);
    } else {
        queue_.skip(losses);
    }
}

bool OutboundFlow::finish() {
    if (is_empty() && !sender.has_untold_losses() && !sender.is_finishing() && hop_ != nullptr) {
        sender.finish(group_.context.now);
        wake();
    }
    return is_empty() && sender.has_finished();
}

void OutboundFlow::shed_excess() {
    shed(group_.context.accounts.is_short(*group_.account) ? 0 : queued_bytes_max);
}

void OutboundFlow::shed(std::size_t bytes_max) {
    Context& context = group_.context;
    context.counters.frame_drops[FrameDrop::congested].add(queue_.shed(bytes_max, context.now));
}

void OutboundFlow::drain_queue() {
    if (queue_.is_empty()) {
        return;
    }
    shed_excess();
    while (!queue_.is_empty() && !is_full()) {
        const ShedQueue::Entry entry = queue_.pop();
        skip_now(entry.lost_before);
        if (entry.batch.buffer) {
            push_live(entry.batch, entry.info);
        }
        group_.origin.wake();
    }
    skip(queue_.take_skipped());
}

void OutboundFlow::push_gap(const Losses& losses, const BatchInfo& info) {
    sender.skip(losses);
    sender.tell_losses(group_.context.now);
    unacknowledged_.push_back({{}, info, sender.next_sequence()});
    wake();
}

bool OutboundFlow::holds_unstored_frames() const {
    return (sender.holds_frames() && sender.oldest() < unstored_end_) || !queue_.is_empty() ||
           std::ranges::any_of(unsynced_, [](const Sent& sent) { return !sent.info.is_stored(); });
}

bool OutboundFlow::holds(const SentList& list, const Flushing& flush) {
    return std::ranges::any_of(list, [&](const Sent& sent) { return flush.covers(sent.info); });
}

OutboundFlow::SentList OutboundFlow::settle(const wire::AckFields& ack) {
    SentList settled(unsynced_.get_allocator());
    while (!unacknowledged_.empty() && unacknowledged_.front().end_sequence <= sender.oldest()) {
        const bool is_durable = unacknowledged_.front().info.is_durable();
        unsynced_bytes_ += is_durable ? unacknowledged_.front().memory_bytes() : 0;
        SentList& next = is_durable ? unsynced_ : settled;
        next.splice(next.end(), unacknowledged_, unacknowledged_.begin());
    }
    while (!unsynced_.empty() && unsynced_.front().end_sequence <= ack.synced) {
        unsynced_bytes_ -= unsynced_.front().memory_bytes();
        settled.splice(settled.end(), unsynced_, unsynced_.begin());
    }
    if (ack.path != FlowSender::route) {
        ShardTraffic& traffic = (*destination_->traffic)[group_.label.shard];
        traffic.copies_arrived.add(ack.arrivals);
        traffic.copies_won.add(ack.firsts);
        if (ack.firsts > 0) {
            traffic.copy_won_at_ns.set(group_.context.now.time_since_epoch().count());
        }
    }
    is_store_failing_ = ack.is_store_failing != 0;
    sender.await_sync(!unsynced_.empty());
    return settled;
}

OutboundFlow::SentList OutboundFlow::recall(bool are_kept) {
    while (!queue_.is_empty()) {
        const ShedQueue::Entry entry = queue_.pop();
        skip_now(entry.lost_before);
        if (entry.batch.buffer) {
            push(entry.batch, entry.info);
        }
    }
    skip(queue_.take_skipped());
    group_.context.counters.frame_drops[FrameDrop::destination_lost].add(sender.abandon(are_kept));
    sender.await_sync(false);
    SentList recalled(unsynced_.get_allocator());
    recalled.splice(recalled.end(), unsynced_);
    recalled.splice(recalled.end(), unacknowledged_);
    unsynced_bytes_ = 0;
    group_.context.recalls += recalled.empty() ? 0 : 1;
    begin_stream();
    return recalled;
}

void OutboundFlow::run() {
    bool waits_for_lane = false;
    for (drain_queue(); hop_ != nullptr && gather_companions(); drain_queue()) {
        const std::optional<LaneRef> lane = choose_lane();
        waits_for_lane = !lane;
        if (!lane || !send(*lane)) {
            break;
        }
    }
    waits_for_lane ? sender.on_blocked(group_.context.now) : stop_waiting();
    group_.companions.clear();
    for (SpareSender& spare : spares_) {
        if (spare.has_path() && sender.wants_spares(group_.context.now)) {
            spare.wake();
        }
    }
}

// Waiting for a slower flow costs no throughput, since publishers go at the slowest one's pace
// anyway, unless it sheds. That flow takes this one along when it moves; if it does not, the tick
// wakes this one.
bool OutboundFlow::gather_companions() {
    const Time now = group_.context.now;
    std::optional<FlowSender::Departure> own = sender.peek(now);
    if (!own) {
        return false;
    }
    const std::byte* const payload = own->is_resend ? nullptr : own->payload.bytes.data();
    const Duration waited = now - own->queued_at;
    group_.companions.clear();
    group_.companions.emplace_back(this, std::move(*own));
    for (auto& [run, other] : group_.flows) {
        if (payload == nullptr || group_.companions.size() == wire::legs_max) {
            break;
        }
        const std::optional<DropPolicy> policy = &other != this && other.hop_ == hop_
                                                     ? other.sender.unsent_policy_of(payload)
                                                     : std::nullopt;
        if (!policy) {
            continue;
        }
        if (auto next = other.sender.peek(now); next && next->payload.bytes.data() == payload) {
            group_.companions.emplace_back(&other, std::move(*next));
        } else if (policy == DropPolicy::essential &&
                   waited < companion_patience + 2 * other.sender.round_trip()) {
            return false;
        }
    }
    return true;
}

// Spares are used on direct paths only. Through relays a flow needs its order to tell loss quickly.
// Telemetry would only grow older in more queues.
std::optional<LaneRef> OutboundFlow::choose_lane() {
    const LaneRef own = hop_->lane_for(group_.label.shard);
    if (group_.lane_scheduler.has_room(own, group_.label, *this)) {
        return own;
    }
    const auto& [flow, departure] = group_.companions.front();
    if (destination_->path.size() == 1 && group_.label.tier != wire::Tier::telemetry &&
        group_.companions.size() == 1 && departure.kind == wire::BundleKind::data) {
        for (const LaneRef spare : hop_->spares()) {
            if (group_.lane_scheduler.has_room(spare, group_.label)) {
                sender.expect_reordering();
                return spare;
            }
        }
    }
    return std::nullopt;
}

bool OutboundFlow::send(LaneRef lane) {
    assert(group_.companions.front().first == this && group_.companions.size() <= wire::legs_max);
    const Context& context = group_.context;
    group_.legs.clear();
    for (const auto& [flow, departure] : group_.companions) {
        group_.legs.push_back(flow->destination_->leg(object_bytes(departure.fields)));
    }
    const FlowSender::Departure& first = group_.companions.front().second;
    if (!first.losses.empty()) { // Then it has no payload, and so no companions.
        group_.legs.front().fields = group_.encode({first.fields, {}, first.losses});
    }
    if (!group_.send(lane, first, group_.legs)) {
        return false;
    }
    for (const auto& [flow, departure] : group_.companions) {
        flow->sender.commit(departure, context.now);
        if (flow != this) {
            flow->wake();
        }
    }
    if (first.is_resend) {
        (*destination_->traffic)[group_.label.shard].bundles_resent.add();
    }
    return true;
}

} // namespace trunkline::dataplane
