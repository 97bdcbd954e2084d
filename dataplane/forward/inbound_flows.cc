#include "dataplane/forward/inbound_flows.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t flows_max = 65536;

} // namespace

InboundFlows::Flow::Flow(InboundFlows& inbound_flows, const Destination& from,
                         wire::FlowLabel label)
    : Job(inbound_flows.context_.scheduler),
      receiver(inbound_flows.credit_, inbound_flows.context_.settings.flow_window_bytes,
               inbound_flows.context_.counters.bundle_drops, inbound_flows.context_.memory.nodes(),
               label.tenant),
      origin(&from), is_origin_draining(from.is_draining), inbound_flows_(inbound_flows),
      label_(label), origin_name_(from.name),
      scope_min_(from.is_in_our_region ? wire::Scope::region : wire::Scope::global) {}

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
    if (origin != nullptr && origin->reach == Reach::routed && receiver.is_ack_due()) {
        acknowledge();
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

bool InboundFlows::Flow::deliver(const FlowReceiver::Ready& ready) {
    Fanout& fanout = inbound_flows_.fanout_;
    const Provenance provenance{scope_min_,
                                ready.interests_version > 0 ? ready.interests_version : UINT64_MAX};
    if (ready.frames_missed > 0) {
        if (!fanout.has_room_for_gap(label_, *this)) {
            return false;
        }
        fanout.send(
            label_, provenance,
            Missing{origin_name_, ready.frames_missed, ready.frames_explained, ready.losses});
        return true;
    }
    if (!fanout.has_room(label_, ready.batch, *this)) {
        return false;
    }
    if (!fanout.send(label_, provenance, ready.batch)) {
        inbound_flows_.context_.counters.frame_drops[FrameDrop::no_subscriber].add(
            ready.batch.frames);
    }
    last_serial_ = fanout.last_serial();
    if (origin != nullptr) {
        inbound_flows_.context_.topics.note(origin->run, label_.tenant, ready.batch);
        Volume& received = (*origin->traffic)[label_.shard].received;
        received.frames.add(ready.batch.frames);
        received.bytes.add(ready.batch.body_bytes);
    }
    return true;
}

bool InboundFlows::Flow::is_delivering() const {
    return receiver.front() != nullptr ||
           !inbound_flows_.fanout_.has_delivered(label_, last_serial_);
}

void InboundFlows::Flow::acknowledge() {
    Context& context = inbound_flows_.context_;
    const wire::AckFields fields = receiver.take_ack();
    const wire::Leg leg = origin->leg(object_bytes(fields));
    LaneScheduler& lane_scheduler = inbound_flows_.lane_scheduler_;
    lane_scheduler.send_urgently(
        context.table->find_hop(origin->first_hop())->lane_for(label_.shard),
        lane_scheduler.wrap({wire::BundleKind::ack, context.settings.run, label_}, {&leg, 1}, {}));
}

InboundFlows::InboundFlows(Context& context, Fanout& fanout, LaneScheduler& lane_scheduler)
    : context_(context), fanout_(fanout), lane_scheduler_(lane_scheduler),
      credit_(context.memory.received.total_bytes(), context.settings.tenant_memory_bytes,
              context.memory.nodes()),
      flows_(context.memory.nodes()) {}

void InboundFlows::on_leg(const wire::BundleHeader& header, const wire::DataFields& fields,
                          BufferRef payload, BufferRef losses) {
    const FlowKey key{header.source, header.label()};
    const Destination* origin = context_.table->find(header.source);
    if (origin == nullptr || (flows_.size() >= flows_max && !flows_.contains(key))) {
        context_.counters.bundle_drops[BundleDrop::unknown_flow].add();
        return;
    }
    Flow& flow = flows_.try_emplace(key, *this, *origin, key.label).first->second;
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
        if (flow.origin == nullptr || flow.origin->reach == Reach::abandoned) {
            flow.receiver.abandon();
        } else if (flow.origin->reach != Reach::routed) {
            flow.receiver.pause();
        }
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
    for (auto next = flows_.begin(); next != flows_.end();) {
        Flow& flow = next->second;
        // Frames that were acknowledged are still delivered after their origin has gone.
        if ((flow.origin == nullptr || flow.receiver.is_over(context_.now)) &&
            !flow.is_delivering()) {
            next = flows_.erase(next);
            continue;
        }
        flow.receiver.on_tick(context_.now);
        if (flow.receiver.waits_for_credit()) {
            flow.wake();
        }
        ++next;
    }
}

} // namespace trunkline::dataplane
