#include "dataplane/stages/origin.hh"

namespace trunkline::dataplane {
namespace {

/// Flows without a route may fill this much of the pool. The rest is for those that can move.
constexpr unsigned stranded_percent_max = 50;

} // namespace

Origin::Flow::Flow(Origin& origin, const Destination& to)
    : Job(origin.context_.scheduler), sender(origin.context_.now, origin.context_.memory.nodes()),
      destination(&to), lane(to.lane_for(origin.label_.shard)), origin_(origin) {}

bool Origin::Flow::is_full() const {
    const Context& context = origin_.context_;
    if (sender.memory_bytes() >= context.settings.flow_window_bytes) {
        return true;
    }
    return destination->reach == Reach::routed
               ? sender.is_backed_up()
               : context.memory.published.is_fuller_than(stranded_percent_max);
}

void Origin::Flow::run() {
    const Context& context = origin_.context_;
    while (destination->reach == Reach::routed) {
        const std::optional<FlowSender::Departure> departure = sender.peek(context.now);
        if (!departure || !origin_.outlets_.has_room(lane, *this)) {
            return;
        }
        const wire::Leg leg{destination->run, object_bytes(departure->fields)};
        if (!origin_.outlets_.send(
                lane, {departure->kind, context.settings.run, origin_.label_, departure->flags},
                {&leg, 1}, departure->payload)) {
            return;
        }
        sender.commit(*departure, context.now);
        if (departure->is_resend) {
            (*destination->traffic)[origin_.label_.shard].bundles_resent.add();
        }
        origin_.wake();
    }
}

Origin::Origin(Context& context, Fanout& fanout, Outlets& outlets, std::uint16_t shard)
    : Job(context.scheduler), context_(context), fanout_(fanout), outlets_(outlets),
      label_{.shard = shard}, requests_(context.memory.nodes()), flows_(context.memory.nodes()),
      barriers_(context.memory.nodes()) {}

void Origin::on_publish(unsigned from, message::Publish&& publish) {
    requests_.push_back({from, std::move(publish)});
    wake();
}

void Origin::on_flush(unsigned from, const message::Flush& flush) {
    requests_.push_back({from, flush});
    wake();
}

void Origin::run() {
    for (; !requests_.empty(); requests_.pop_front()) {
        const Request& request = requests_.front();
        if (const auto* publish = std::get_if<message::Publish>(&request.body)) {
            if (!has_room(publish->batch)) {
                break;
            }
            dispatch(*publish);
            context_.mail.post(request.from, message::Dispatched{label_.shard});
        } else {
            barriers_.push_back({request.from, std::get<message::Flush>(request.body), ordinal_});
        }
    }
    answer_barriers();
}

bool Origin::has_room(const Batch& batch) {
    for (const auto& [run, flow] : flows_) {
        if (flow.destination->reach < Reach::unreachable && flow.is_full() &&
            flow.destination->interests->wants_any(batch)) {
            return false;
        }
    }
    return fanout_.has_room(label_.shard, batch, *this);
}

void Origin::dispatch(const message::Publish& publish) {
    const FlowSender::Mark mark{++ordinal_, publish.sealed_at};
    bool is_wanted = fanout_.send(label_.shard, publish.batch);
    for (const Destination& destination : context_.table->destinations) {
        if (const auto wanted =
                destination.interests->select(publish.batch, context_.memory.published)) {
            is_wanted = true;
            offer(destination, *wanted, mark);
        }
    }
    if (!is_wanted) {
        context_.counters.frame_drops[FrameDrop::no_subscriber].add(publish.batch.frames);
    }
}

void Origin::offer(const Destination& destination, const Batch& batch, FlowSender::Mark mark) {
    Flow& flow = flows_.try_emplace(destination.run, *this, destination).first->second;
    if (destination.reach >= Reach::unreachable && flow.is_full()) {
        flow.sender.skip(batch.frames);
        context_.counters.frame_drops[FrameDrop::unreachable].add(batch.frames);
        note_loss(destination, mark.sealed_at);
        return;
    }
    flow.sender.push(batch, mark, context_.now);
    flow.wake();
    Volume& sent = (*destination.traffic)[label_.shard].sent;
    sent.frames.add(batch.frames);
    sent.bytes.add(batch.body_bytes);
}

void Origin::on_ack(wire::RunId destination, const wire::AckFields& ack) {
    const auto found = flows_.find(destination);
    if (found == flows_.end() || !found->second.sender.on_ack(ack, context_.now)) {
        context_.counters.bundle_drops[BundleDrop::unknown_flow].add();
        return;
    }
    found->second.wake();
    wake();
}

void Origin::abandon(Flow& flow) {
    if (const std::uint64_t frames = flow.sender.abandon(); frames > 0) {
        context_.counters.frame_drops[FrameDrop::destination_lost].add(frames);
        note_loss(*flow.destination, flow.sender.newest_seal());
    }
}

void Origin::note_loss(const Destination& destination, Time sealed_at) {
    if (sealed_at >= newest_loss_) {
        newest_loss_ = sealed_at;
        lost_to_ = destination.name;
    }
}

// The old table is still alive here, so a flow can name a destination that the new one lacks.
void Origin::on_new_table() {
    for (auto next = flows_.begin(); next != flows_.end();) {
        Flow& flow = next->second;
        const Destination* destination = context_.table->find(next->first);
        if (destination == nullptr || destination->reach == Reach::abandoned) {
            abandon(flow);
        }
        if (destination == nullptr) {
            next = flows_.erase(next);
            continue;
        }
        flow.destination = destination;
        const LaneRef lane = destination->lane_for(label_.shard);
        if (std::exchange(flow.lane, lane) != lane) {
            flow.sender.on_path_change();
        }
        flow.wake();
        ++next;
    }
    wake();
}

void Origin::on_tick() {
    for (auto& [run, flow] : flows_) {
        if (!flow.sender.is_empty()) {
            flow.wake();
        }
    }
    if (!requests_.empty()) {
        wake();
    }
}

bool Origin::holds_frames() const {
    return !requests_.empty() || std::ranges::any_of(flows_, [](const auto& entry) {
        return !entry.second.sender.is_empty();
    });
}

// Batches mix the frames of publishers, so this errs on the safe side: a flush can fail for another
// publisher's frame, but never succeeds when one of its own is in doubt.
std::optional<message::Flushed> Origin::judge(const Barrier& barrier) const {
    message::Flushed answer{barrier.flush.publisher, FlushOutcome::confirmed};
    for (const auto& [run, flow] : flows_) {
        if (flow.sender.holds(barrier.ordinal, barrier.flush.since)) {
            if (flow.destination->reach < Reach::unreachable) {
                return std::nullopt;
            }
            answer = {answer.publisher, FlushOutcome::unreachable, flow.destination->name};
        }
    }
    if (newest_loss_ >= barrier.flush.since) {
        answer = {answer.publisher, FlushOutcome::lost, lost_to_};
    }
    return answer;
}

void Origin::answer_barriers() {
    barriers_.remove_if([this](const Barrier& barrier) {
        const std::optional<message::Flushed> answer = judge(barrier);
        if (answer) {
            context_.mail.post(barrier.from, *answer);
        }
        return answer.has_value();
    });
}

} // namespace trunkline::dataplane
