#include "dataplane/stages/origin.hh"

namespace trunkline::dataplane {

Origin::Origin(Context& context, Fanout& fanout, Outlets& outlets, std::uint16_t shard)
    : Job(context.scheduler), context_(context), fanout_(fanout), shard_(shard),
      family_(context, outlets, *this, shard), requests_(context.memory.nodes()),
      selections_(context.memory.nodes()), barriers_(context.memory.nodes()) {}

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
            batch_bytes_max_ = wire::payload_bytes_max;
            dispatch(*publish);
            context_.mail.post(request.from, message::Dispatched{shard_, batch_bytes_max_});
        } else {
            barriers_.push_back({request.from, std::get<message::Flush>(request.body), ordinal_});
        }
    }
    answer_barriers();
}

bool Origin::has_room(const Batch& batch) {
    if (context_.table->is_joining) {
        return false;
    }
    for (const auto& [run, flow] : family_.flows) {
        if (flow.destination().reach < Reach::unreachable && flow.is_full() &&
            flow.destination().interests->wants_any(batch)) {
            return false;
        }
    }
    return fanout_.has_room(shard_, batch, *this);
}

void Origin::dispatch(const message::Publish& publish) {
    const FlowSender::Mark mark{++ordinal_, publish.sealed_at};
    bool is_wanted = fanout_.send(shard_, publish.batch);
    for (const Destination& destination : context_.table->destinations) {
        if (destination.interests->wants_any(publish.batch)) {
            is_wanted = true;
            offer(destination, publish.batch, mark);
        }
    }
    selections_.clear();
    if (!is_wanted) {
        context_.counters.frame_drops[FrameDrop::no_subscriber].add(publish.batch.frames);
    }
}

/// The frames that anyone behind a first hop wants. They all get the same, and each filters again.
Batch Origin::selection_for(wire::RunId hop, const Batch& batch) {
    const auto [selection, is_new] = selections_.try_emplace(hop);
    if (is_new) {
        const auto wanted = [&](const wire::Frame& frame) {
            return std::ranges::any_of(
                context_.table->destinations, [&](const Destination& destination) {
                    return destination.first_hop() == hop && destination.interests->wants(frame);
                });
        };
        const bool is_all_wanted =
            std::ranges::any_of(context_.table->destinations, [&](const Destination& destination) {
                return destination.first_hop() == hop &&
                       destination.interests->wants_by_topic(batch) == true;
            });
        selection->second =
            is_all_wanted ? batch
                          : batch.narrow(wanted, batch.count(wanted), context_.memory.published);
    }
    return selection->second;
}

void Origin::offer(const Destination& destination, const Batch& batch, FlowSender::Mark mark) {
    OutboundFlow& flow =
        family_.flows.try_emplace(destination.run, family_, destination).first->second;
    if (destination.reach == Reach::abandoned ||
        (destination.reach == Reach::unreachable && flow.is_full())) {
        const std::uint32_t frames = batch
                                         .count([&](const wire::Frame& frame) {
                                             return destination.interests->wants(frame);
                                         })
                                         .frames;
        flow.sender.skip(frames);
        // A gateway that is gone for good must not fail every flush for ever.
        if (destination.reach == Reach::abandoned) {
            context_.counters.frame_drops[FrameDrop::given_up].add(frames);
        } else {
            context_.counters.frame_drops[FrameDrop::unreachable].add(frames);
            note_loss(destination, mark.sealed_at);
        }
        return;
    }
    const Batch selection = selection_for(destination.first_hop(), batch);
    flow.sender.push(selection, mark, context_.now);
    batch_bytes_max_ = std::min(batch_bytes_max_, flow.sender.bundle_bytes_max());
    flow.wake();
    Volume& sent = (*destination.traffic)[shard_].sent;
    sent.frames.add(selection.frames);
    sent.bytes.add(selection.body_bytes);
}

void Origin::on_ack(wire::RunId destination, const wire::AckFields& ack) {
    using Verdict = FlowSender::Verdict;
    const auto found = family_.flows.find(destination);
    const Verdict verdict = found != family_.flows.end()
                                ? found->second.sender.on_ack(ack, context_.now)
                                : Verdict::implausible;
    if (verdict == Verdict::implausible) {
        context_.counters.bundle_drops[BundleDrop::unknown_flow].add();
        return;
    }
    OutboundFlow& flow = found->second;
    if (verdict == Verdict::frames_discarded) {
        context_.counters.frame_drops[FrameDrop::destination_lost].add();
        note_loss(flow.destination(), flow.sender.newest_seal());
    }
    flow.wake();
    wake();
}

void Origin::abandon(OutboundFlow& flow) {
    if (const std::uint64_t frames = flow.sender.abandon(); frames > 0) {
        context_.counters.frame_drops[FrameDrop::destination_lost].add(frames);
        note_loss(flow.destination(), flow.sender.newest_seal());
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
    for (auto next = family_.flows.begin(); next != family_.flows.end();) {
        OutboundFlow& flow = next->second;
        const Destination* destination = context_.table->find(next->first);
        if (destination == nullptr || destination->reach == Reach::abandoned) {
            abandon(flow);
        }
        if (destination == nullptr) {
            next = family_.flows.erase(next);
            continue;
        }
        flow.follow(*destination);
        ++next;
    }
    wake();
}

void Origin::on_tick() {
    for (auto& [run, flow] : family_.flows) {
        if (!flow.sender.is_empty()) {
            flow.wake();
        }
    }
    if (!requests_.empty()) {
        wake();
    }
}

bool Origin::holds_frames() const {
    return !requests_.empty() || std::ranges::any_of(family_.flows, [](const auto& entry) {
        return !entry.second.sender.is_empty();
    });
}

// Batches mix the frames of publishers, so this errs on the safe side: a flush can fail for another
// publisher's frame, but never succeeds when one of its own is in doubt.
std::optional<message::Flushed> Origin::judge(const Barrier& barrier) const {
    message::Flushed answer{barrier.flush.publisher, FlushOutcome::confirmed};
    for (const auto& [run, flow] : family_.flows) {
        if (flow.sender.holds(barrier.ordinal, barrier.flush.since)) {
            if (flow.destination().reach < Reach::unreachable) {
                return std::nullopt;
            }
            answer = {answer.publisher, FlushOutcome::unreachable, flow.destination().name};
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
