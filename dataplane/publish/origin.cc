#include "dataplane/publish/origin.hh"

namespace trunkline::dataplane {

Origin::Origin(Context& context, Fanout& fanout, Outlets& outlets, wire::FlowLabel label)
    : Job(context.scheduler), context_(context), fanout_(fanout),
      family_(context, outlets, *this, label), requests_(context.memory.nodes()),
      takers_(context.memory.nodes()), selections_(context.memory.nodes()),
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
            context_.mail.post(request.from,
                               message::Dispatched{family_.label, dispatch(*publish)});
        } else {
            barriers_.push_back({request.from, std::get<message::Flush>(request.body), ordinal_});
        }
    }
    answer_barriers();
}

bool Origin::has_room(const Batch& batch) {
    const auto is_full = [](const Taker& taker) { return !taker.flow->make_room(taker.worth); };
    if (context_.table->is_joining || (full_ && is_full(*full_)) ||
        !fanout_.has_room(family_.label, batch, *this)) {
        return false;
    }
    find_takers(batch);
    const auto full = std::ranges::find_if(takers_, is_full);
    full_ = full != takers_.end() ? std::optional(*full) : std::nullopt;
    return !full_;
}

void Origin::find_takers(const Batch& batch) {
    takers_.clear();
    selections_.clear();
    for (const Destination& destination : context_.table->destinations) {
        const auto [selection, is_new] =
            selections_.try_emplace(destination.first_hop(), Picks(context_.memory.nodes()));
        if (is_new) {
            selection->second.picks.reset(batch.frames);
        }
        const auto [wanted, awaited] = destination.interests->survey(
            context_.worker, family_.label.tenant, batch, selection->second.picks);
        if (wanted > 0) {
            const bool is_expendable = awaited == 0 || waits_for_nobody(family_.label, destination);
            takers_.push_back(
                {&family_.flows.try_emplace(destination.run, family_, destination).first->second,
                 wanted,
                 is_expendable      ? Worth::expendable
                 : awaited < wanted ? Worth::mixed
                                    : Worth::essential});
        }
    }
}

/// Returns the size of batch that suits the slowest path that is waited for, or else the fastest.
std::size_t Origin::dispatch(const message::Publish& publish) {
    if (!fanout_.send(family_.label, publish.batch) && takers_.empty()) {
        context_.counters.frame_drops[FrameDrop::no_subscriber].add(publish.batch.frames);
    }
    ++ordinal_;
    std::size_t slowest = SIZE_MAX;
    std::size_t fastest = takers_.empty() ? wire::payload_bytes_max : 0;
    for (const Taker& taker : takers_) {
        offer(taker, publish.batch, {ordinal_, publish.sealed_at, taker.worth});
        const std::size_t bytes = taker.flow->reach() < Reach::unreachable
                                      ? taker.flow->sender.bundle_bytes_max()
                                      : wire::payload_bytes_max;
        slowest = taker.worth == Worth::essential ? std::min(slowest, bytes) : slowest;
        fastest = std::max(fastest, bytes);
    }
    selections_.clear();
    return std::min(slowest, fastest);
}

void Origin::offer(const Taker& taker, const Batch& batch, Mark mark) {
    OutboundFlow& flow = *taker.flow;
    const Destination& destination = flow.destination();
    if (destination.reach == Reach::abandoned) {
        // No loss is noted: a gateway that is gone for good must not fail every flush for ever.
        flow.skip(taker.frames);
        context_.counters.frame_drops[FrameDrop::given_up].add(taker.frames);
    } else if (flow.takes_at_once()) {
        Selection& selection = selections_.at(destination.first_hop());
        if (!selection.batch) {
            selection.batch =
                batch.narrow(selection.picks, family_.account.published).value_or(batch);
        }
        flow.push(*selection.batch, mark);
    } else if (flow.reach() == Reach::unreachable && taker.worth != Worth::expendable) {
        flow.skip(taker.frames);
        context_.counters.frame_drops[FrameDrop::unreachable].add(taker.frames);
        note_loss(destination, mark.sealed_at);
    } else {
        flow.queue(entry_for(destination, batch, mark));
    }
}

// A queued batch travels alone, so it need hold only what this destination wants.
ShedQueue::Entry Origin::entry_for(const Destination& destination, const Batch& batch, Mark mark) {
    Picks wanted(context_.memory.nodes());
    Picks awaited(context_.memory.nodes());
    wanted.reset(batch.frames);
    awaited.reset(batch.frames);
    destination.interests->survey(context_.worker, family_.label.tenant, batch, wanted,
                                  waits_for_nobody(family_.label, destination) ? nullptr
                                                                               : &awaited);
    Purse& purse = family_.account.published;
    ShedQueue::Entry entry{.batch = batch.narrow(wanted, purse).value_or(batch),
                           .mark = mark,
                           .queued_at = context_.now};
    if (awaited.count() > 0) {
        const auto essential =
            mark.worth == Worth::mixed ? batch.narrow(awaited, purse) : std::nullopt;
        entry.essential = essential.value_or(entry.batch);
        if (!essential) {
            return entry;
        }
    }
    entry.loss.frames = wanted.count() - awaited.count();
    entry.loss.concerns_waiters = waits_for_nobody(family_.label, destination) ? 1 : 0;
    batch.for_each_run([&](const Batch::Run& run) {
        for (std::uint32_t index = run.first; index < run.first + run.frames; ++index) {
            if (wanted.has(index) && !awaited.has(index)) {
                entry.loss.topics |= wire::topic_bits(run.topic);
                break;
            }
        }
    });
    return entry;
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
    if (const auto [frames, sealed_at] = flow.abandon(); frames > 0) {
        context_.counters.frame_drops[FrameDrop::destination_lost].add(frames);
        note_loss(flow.destination(), sealed_at);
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
    full_.reset();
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
        if (!flow.is_empty()) {
            flow.wake();
        }
    }
    if (!requests_.empty() || !barriers_.empty()) {
        wake();
    }
}

bool Origin::holds_frames() const {
    return !requests_.empty() || std::ranges::any_of(family_.flows, [](const auto& entry) {
        return !entry.second.is_empty();
    });
}

bool Origin::holds_frames_for(wire::RunId destination) const {
    const auto found = family_.flows.find(destination);
    return found != family_.flows.end() && !found->second.is_empty();
}

// Batches mix the frames of publishers, so this errs on the safe side: a flush can fail for another
// publisher's frame, but never succeeds when one of its own is in doubt.
std::optional<message::Flushed> Origin::judge(const Barrier& barrier) const {
    message::Flushed answer{barrier.flush.publisher, FlushOutcome::confirmed};
    for (const auto& [run, flow] : family_.flows) {
        if (flow.holds(barrier.ordinal, barrier.flush.since)) {
            if (flow.reach() < Reach::unreachable) {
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
