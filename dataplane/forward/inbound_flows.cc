#include "dataplane/forward/inbound_flows.hh"

#include "dataplane/queue/exchange.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t flows_max = 65536;
constexpr std::size_t stream_marks_max = 65536;

} // namespace

InboundFlows::Flow::Flow(InboundFlows& inbound_flows, const Destination& from,
                         wire::FlowLabel label)
    : Job(inbound_flows.context_.scheduler),
      receiver(inbound_flows.credit_, inbound_flows.context_.settings.flow_window_bytes,
               inbound_flows.context_.counters.bundle_drops, inbound_flows.context_.memory.nodes(),
               label.tenant),
      origin(&from), is_origin_draining(from.is_draining), inbound_flows_(inbound_flows),
      label_(label), origin_name_(from.name),
      scope_min_(from.is_in_our_region ? wire::Scope::region : wire::Scope::global),
      durables_(inbound_flows.context_, label.tenant, *this) {}

void InboundFlows::Flow::run() {
    while (receiver.front() != nullptr && deliver(*receiver.front())) {
        receiver.pop();
        surveyed_ -= surveyed_ > 0 ? 1 : 0;
        before_checkpoint -= before_checkpoint > 0 ? 1 : 0;
    }
    // Its publishers go on at another gateway once these are acknowledged, and must not overtake.
    if (is_origin_draining) {
        inbound_flows_.fanout_.set_precedence(label_, *this, waiting_topics());
    }
    const bool has_synced_more =
        sync_told_until_ < sync_wanted_until_ && sync_told_until_ < first_unsynced();
    if (origin != nullptr && (origin->reach == Reach::routed || receiver.is_heard_on_spare())) {
        const auto due = receiver.acks_due(has_synced_more);
        for (std::size_t path = 0; path < wire::paths_max; ++path) {
            if (due[path]) {
                acknowledge(path);
            }
        }
    }
}

/// It may name topics that have gone since. Each batch is looked at once.
std::uint64_t InboundFlows::Flow::waiting_topics() {
    waiting_topics_ = surveyed_ > 0 ? waiting_topics_ : 0;
    for (auto next = receiver.ready().rbegin(); surveyed_ < receiver.ready().size();
         ++next, ++surveyed_) {
        if (next->batch.buffer) {
            next->batch.for_each_span(
                [&](const Batch::Span& span) { waiting_topics_ |= wire::topic_bits(span.topic); });
        }
    }
    return waiting_topics_;
}

std::uint64_t InboundFlows::Flow::first_unsynced() const {
    return durables_.items().empty() ? receiver.first_unpopped() : durables_.items().front().place;
}

bool InboundFlows::Flow::would_overtake_earlier_run() const {
    return std::ranges::any_of(inbound_flows_.flows_, [this](const auto& entry) {
        const Flow& other = entry.second;
        return other.origin == nullptr && origin != nullptr && other.label_ == label_ &&
               other.origin_name_ == origin_name_ && other.is_delivering();
    });
}

bool InboundFlows::Flow::deliver_gap(const FlowReceiver::Ready& ready,
                                     const Provenance& provenance) {
    if (!inbound_flows_.fanout_.has_room_for_gap(label_, *this)) {
        return false;
    }
    const Missing missing{origin_name_, ready.frames_missed, ready.frames_explained, ready.losses};
    inbound_flows_.fanout_.send(label_, provenance, missing);
    if (label_.tier == wire::Tier::bulk) {
        durables_.push({.content = missing, .provenance = provenance, .place = ready.sequence});
    }
    return true;
}

bool InboundFlows::Flow::deliver(const FlowReceiver::Ready& ready) {
    using Fields = wire::DataFields;
    Context& context = inbound_flows_.context_;
    Fanout& fanout = inbound_flows_.fanout_;
    if (label_.tier == wire::Tier::queue) { // Consumers' credit bounds it.
        if (origin != nullptr) {
            Exchange::hand_out(context, {label_.tenant, origin->run,
                                         ready.frames_missed > 0 ? Batch{} : ready.batch});
        }
        return true;
    }
    const auto is = [&](std::uint8_t flag) { return (ready.keeping & flag) != 0; };
    const bool has_version = ready.interests_version > 0 && !is(Fields::for_earlier_run);
    const Provenance provenance{scope_min_, has_version ? ready.interests_version : UINT64_MAX};
    if (ready.frames_missed > 0) {
        return deliver_gap(ready, provenance);
    }
    if ((is(Fields::replayed) && would_overtake_earlier_run()) ||
        !fanout.has_room(label_, ready.batch, *this)) {
        return false;
    }
    const bool is_kept = label_.tier == wire::Tier::bulk && !is(Fields::not_for_durables) &&
                         DurableInbox::may_want(*context.table, label_.tenant, ready.batch);
    if (is_kept) { // The store finds repeats for itself, also after a restart.
        durables_.push({ready.batch, provenance, {ready.stream, ready.position}, ready.sequence});
    }
    sync_wanted_until_ = is(Fields::wants_sync) ? ready.sequence + 1 : sync_wanted_until_;

    Mark& mark = inbound_flows_.marks_[ready.stream];
    if (is(Fields::replayed) && ready.position <= mark.position) {
        context.counters.bundle_drops[BundleDrop::duplicate].add();
        return true;
    }
    mark = {ready.position, context.now};
    if ((is(Fields::for_earlier_run) || !fanout.send(label_, provenance, ready.batch)) &&
        !is_kept) {
        context.counters.frame_drops[FrameDrop::no_subscriber].add(ready.batch.frames);
    }
    last_serial_ = fanout.last_serial();
    if (origin != nullptr) {
        context.topics.note(origin->run, label_.tenant, ready.batch);
        Volume& received = (*origin->traffic)[label_.shard].received;
        received.frames.add(ready.batch.frames);
        received.bytes.add(ready.batch.body_bytes);
    }
    return true;
}

bool InboundFlows::Flow::is_delivering() const {
    return receiver.front() != nullptr || !durables_.items().empty() ||
           !inbound_flows_.fanout_.has_delivered(label_, last_serial_);
}

void InboundFlows::Flow::learn_way_back(const wire::DataLeg& leg, wire::RunId source) {
    Way& way = ways_back_[leg.fields.path];
    if (leg.fields.transmission >= way.transmission) {
        way.transmission = leg.fields.transmission;
        way.hops.resize(leg.fields.relay_count);
        store(reinterpret_cast<std::byte*>(way.hops.data()), leg.way_back);
        way.hops.push_back(source);
    }
}

// A copy is answered over the path that it took, since our own route may share the fault.
void InboundFlows::Flow::acknowledge(std::size_t path) {
    Context& context = inbound_flows_.context_;
    const auto& way = ways_back_[path].hops;
    const Hop* const hop = context.table->find_hop(path == 0 ? origin->first_hop() : way.front());
    if (hop == nullptr && path == 0) {
        return; // It stays due until there is a route.
    }
    wire::AckFields fields = receiver.take_ack(path);
    fields.synced = sync_told_until_ = first_unsynced();
    fields.clock_ms = wall_clock_ms();
    fields.is_store_failing = context.store.is_failing() ? 1 : 0;
    if (hop == nullptr) {
        context.counters.bundle_drops[BundleDrop::no_route].add();
        return;
    }
    const wire::Leg leg = path == 0 ? origin->leg(object_bytes(fields))
                                    : leg_along({way.data(), way.size()}, object_bytes(fields));
    LaneScheduler& lane_scheduler = inbound_flows_.lane_scheduler_;
    lane_scheduler.send_urgently(
        hop->lane_for(label_.shard),
        lane_scheduler.wrap({wire::BundleKind::ack, context.settings.run, label_}, {&leg, 1}, {}));
}

InboundFlows::InboundFlows(Context& context, Fanout& fanout, LaneScheduler& lane_scheduler)
    : context_(context), fanout_(fanout), lane_scheduler_(lane_scheduler),
      credit_(context.memory.received.total_bytes(), context.settings.tenant_memory_bytes,
              context.memory.nodes()),
      flows_(context.memory.nodes()) {}

void InboundFlows::on_leg(const wire::BundleHeader& header, const wire::DataLeg& leg,
                          BufferRef payload, BufferRef losses) {
    const wire::DataFields& fields = leg.fields;
    const FlowKey key{header.source, header.label()};
    const Destination* origin = context_.table->find(header.source);
    if (origin == nullptr || (flows_.size() >= flows_max && !flows_.contains(key))) {
        context_.counters.bundle_drops[BundleDrop::unknown_flow].add();
        return;
    }
    Flow& flow = flows_.try_emplace(key, *this, *origin, key.label).first->second;
    if (fields.path != 0) {
        flow.learn_way_back(leg, header.source);
    }
    if (header.prefix.kind == wire::BundleKind::probe) {
        flow.receiver.on_probe(fields, context_.now);
    } else {
        flow.receiver.on_data(fields, header.prefix.flags, std::move(payload), context_.now,
                              std::move(losses));
    }
    flow.wake();
}

void InboundFlows::find_arrivals(command::FindArrivals& find) const {
    for (const auto& [key, flow] : flows_) {
        if (key.origin == find.origin && flow.is_delivering() &&
            find.tenants.size() < find.tenants.capacity() &&
            (find.tenants.empty() || find.tenants.back() != key.label.tenant)) {
            find.tenants.push_back(key.label.tenant);
        }
    }
}

void InboundFlows::on_new_limits() {
    for (auto& [key, flow] : flows_) {
        flow.receiver.set_window(context_.settings.flow_window_bytes);
    }
}

void InboundFlows::on_new_table() {
    for (auto& [key, flow] : flows_) {
        flow.origin = context_.table->find(key.origin);
        flow.is_origin_draining |= flow.origin != nullptr && flow.origin->is_draining;
        if (flow.origin == nullptr ||
            (flow.origin->reach == Reach::abandoned && !flow.receiver.has_unfinished_frame())) {
            flow.receiver.abandon();
        } else if (flow.origin->reach != Reach::routed) {
            flow.receiver.pause();
        }
        flow.on_new_table();
        flow.wake();
    }
}

void InboundFlows::set_checkpoint() {
    for (auto& [key, flow] : flows_) {
        flow.before_checkpoint = flow.receiver.ready().size();
    }
}

bool InboundFlows::has_passed_checkpoint() const {
    return std::ranges::all_of(
        flows_, [](const auto& entry) { return entry.second.before_checkpoint == 0; });
}

void InboundFlows::on_tick() {
    while (marks_.size() > stream_marks_max) {
        marks_.erase(std::ranges::min_element(marks_, {},
                                              [](const auto& entry) { return entry.second.at; }));
    }
    for (auto next = flows_.begin(); next != flows_.end();) {
        Flow& flow = next->second;
        // Frames that were acknowledged are still delivered after their origin has gone.
        if ((flow.origin == nullptr || flow.receiver.is_over(context_.now)) &&
            !flow.is_delivering()) {
            next = flows_.erase(next);
            continue;
        }
        flow.receiver.on_tick(context_.now);
        if (flow.receiver.waits_for_credit() || flow.receiver.front() != nullptr) {
            flow.wake();
        }
        ++next;
    }
}

} // namespace trunkline::dataplane
