#include "dataplane/publish/origin.hh"

namespace trunkline::dataplane {

Origin::Origin(Context& context, Fanout& fanout, LaneScheduler& lane_scheduler,
               wire::FlowLabel label)
    : Job(context.scheduler), context_(context), fanout_(fanout),
      group_(context, lane_scheduler, *this, label), requests_(context.memory.nodes()),
      recipients_(context.memory.nodes()), selections_(context.memory.nodes()),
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
            context_.mailbox.post(request.from,
                                  message::Dispatched{group_.label, dispatch(*publish)});
        } else {
            barriers_.push_back({request.from, std::get<message::Flush>(request.body), ordinal_});
        }
    }
    answer_barriers();
}

bool Origin::has_room(const Batch& batch) {
    const auto is_full = [](const Recipient& recipient) {
        return !recipient.flow->make_room(recipient.policy);
    };
    if (context_.table->is_joining || (full_ && is_full(*full_)) ||
        !fanout_.has_room(group_.label, batch, *this)) {
        return false;
    }
    find_recipients(batch);
    const auto full = std::ranges::find_if(recipients_, is_full);
    full_ = full != recipients_.end() ? std::optional(*full) : std::nullopt;
    return !full_;
}

void Origin::find_recipients(const Batch& batch) {
    recipients_.clear();
    selections_.clear();
    for (const Destination& destination : context_.table->destinations) {
        const auto [selection, is_new] =
            selections_.try_emplace(destination.first_hop(), Picks(context_.memory.nodes()));
        if (is_new) {
            selection->second.picks.reset(batch.frames);
        }
        const auto [wanted, awaited] = destination.interests->survey(
            context_.worker, group_.label.tenant, batch, selection->second.picks);
        if (wanted > 0) {
            const bool is_expendable = awaited == 0 || waits_for_nobody(group_.label, destination);
            recipients_.push_back(
                {&group_.flows.try_emplace(destination.run, group_, destination).first->second,
                 wanted,
                 is_expendable      ? DropPolicy::expendable
                 : awaited < wanted ? DropPolicy::mixed
                                    : DropPolicy::essential});
        }
    }
}

/// Returns the size of batch that suits the slowest path that is waited for, or else the fastest.
std::size_t Origin::dispatch(const message::Publish& publish) {
    if (!fanout_.send(group_.label, publish.batch) && recipients_.empty()) {
        context_.counters.frame_drops[FrameDrop::no_subscriber].add(publish.batch.frames);
    }
    ++ordinal_;
    std::size_t slowest = SIZE_MAX;
    std::size_t fastest = recipients_.empty() ? wire::payload_bytes_max : 0;
    for (const Recipient& recipient : recipients_) {
        offer(recipient, publish.batch, {ordinal_, publish.sealed_at, recipient.policy});
        const std::size_t bytes = recipient.flow->reach() < Reach::unreachable
                                      ? recipient.flow->sender.bundle_bytes_max()
                                      : wire::payload_bytes_max;
        slowest = recipient.policy == DropPolicy::essential ? std::min(slowest, bytes) : slowest;
        fastest = std::max(fastest, bytes);
    }
    selections_.clear();
    return std::min(slowest, fastest);
}

void Origin::offer(const Recipient& recipient, const Batch& batch, BatchInfo info) {
    OutboundFlow& flow = *recipient.flow;
    const Destination& destination = flow.destination();
    if (destination.reach == Reach::abandoned) {
        // No loss is noted: a gateway that is gone for good must not fail every flush for ever.
        flow.skip(recipient.frames);
        context_.counters.frame_drops[FrameDrop::given_up].add(recipient.frames);
    } else if (flow.takes_at_once()) {
        Selection& selection = selections_.at(destination.first_hop());
        if (!selection.batch) {
            selection.batch =
                batch.narrow(selection.picks, group_.account.published).value_or(batch);
        }
        flow.push(*selection.batch, info);
    } else if (flow.reach() == Reach::unreachable && recipient.policy != DropPolicy::expendable) {
        flow.skip(recipient.frames);
        context_.counters.frame_drops[FrameDrop::unreachable].add(recipient.frames);
        note_loss(destination, info.sealed_at);
    } else {
        flow.queue(entry_for(destination, batch, info));
    }
}

// A queued batch travels alone, so it need hold only what this destination wants.
ShedQueue::Entry Origin::entry_for(const Destination& destination, const Batch& batch,
                                   BatchInfo info) {
    Picks wanted(context_.memory.nodes());
    Picks awaited(context_.memory.nodes());
    wanted.reset(batch.frames);
    awaited.reset(batch.frames);
    destination.interests->survey(context_.worker, group_.label.tenant, batch, wanted,
                                  waits_for_nobody(group_.label, destination) ? nullptr : &awaited);
    TenantQuota& quota = group_.account.published;
    ShedQueue::Entry entry{.batch = batch.narrow(wanted, quota).value_or(batch),
                           .info = info,
                           .queued_at = context_.now};
    if (awaited.count() > 0) {
        const auto essential =
            info.policy == DropPolicy::mixed ? batch.narrow(awaited, quota) : std::nullopt;
        entry.essential = essential.value_or(entry.batch);
        if (!essential) {
            return entry;
        }
    }
    entry.loss.frames = wanted.count() - awaited.count();
    entry.loss.concerns_waiters = waits_for_nobody(group_.label, destination) ? 1 : 0;
    batch.for_each_span([&](const Batch::Span& span) {
        for (std::uint32_t index = span.first; index < span.first + span.frames; ++index) {
            if (wanted.has(index) && !awaited.has(index)) {
                entry.loss.topics |= wire::topic_bits(span.topic);
                break;
            }
        }
    });
    return entry;
}

void Origin::on_ack(wire::RunId destination, const wire::AckFields& ack) {
    using Verdict = FlowSender::Verdict;
    const auto found = group_.flows.find(destination);
    const Verdict verdict = found != group_.flows.end()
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
    for (auto next = group_.flows.begin(); next != group_.flows.end();) {
        OutboundFlow& flow = next->second;
        const Destination* destination = context_.table->find(next->first);
        if (destination == nullptr || destination->reach == Reach::abandoned) {
            abandon(flow);
        }
        if (destination == nullptr) {
            next = group_.flows.erase(next);
            continue;
        }
        flow.follow(*destination);
        ++next;
    }
    wake();
}

void Origin::on_tick() {
    for (auto& [run, flow] : group_.flows) {
        if (!flow.is_empty()) {
            flow.wake();
        }
    }
    if (!requests_.empty() || !barriers_.empty()) {
        wake();
    }
}

bool Origin::holds_frames() const {
    return !requests_.empty() || std::ranges::any_of(group_.flows, [](const auto& entry) {
        return !entry.second.is_empty();
    });
}

bool Origin::holds_frames_for(wire::RunId destination) const {
    const auto found = group_.flows.find(destination);
    return found != group_.flows.end() && !found->second.is_empty();
}

// Batches mix the frames of publishers, so this errs on the safe side: a flush can fail for another
// publisher's frame, but never succeeds when one of its own is in doubt.
std::optional<message::Flushed> Origin::judge(const Barrier& barrier) const {
    message::Flushed answer{barrier.flush.publisher, FlushOutcome::confirmed};
    for (const auto& [run, flow] : group_.flows) {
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
            context_.mailbox.post(barrier.from, *answer);
        }
        return answer.has_value();
    });
}

} // namespace trunkline::dataplane
