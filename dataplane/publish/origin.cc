#include "dataplane/publish/origin.hh"
#include <ranges>

namespace trunkline::dataplane {
namespace {

/// Small batches of several publishers share a bundle, whose header would outweigh each.
constexpr std::size_t joinable_bytes_max = 2 * kib;
constexpr std::size_t joined_bytes_max = 16 * kib;
/// What the next batches of all who are busy may add up to.
constexpr std::size_t round_bytes_max = 4 * mib;
/// So that one short-lived publisher after another does not end and begin the flows each time.
constexpr Duration unused_time_max = std::chrono::seconds(2);

const message::Publish& publish_in(const PublisherQueues::Request& request) {
    return std::get<message::Publish>(request.body);
}

bool is_joinable(const PublisherQueues::Request& request) {
    const Batch& batch = publish_in(request).batch;
    return batch.buffer->size <= joinable_bytes_max && !batch.is_traced && !batch.is_chain();
}

} // namespace

Origin::Origin(Context& context, Fanout& fanout, LaneScheduler& lane_scheduler,
               wire::FlowLabel label)
    : Job(context.scheduler), context_(context), fanout_(fanout),
      group_(context, lane_scheduler, *this, label), queues_(group_),
      admitted_(context.memory.nodes()), survey_(group_), selections_(context.memory.nodes()),
      barriers_(context.memory.nodes()) {}

void Origin::on_publish(unsigned from, message::Publish&& publish) {
    context_.topics.note(context_.settings.run, group_.label.tenant, publish.batch);
    const TaskId publisher = publish.publisher;
    queues_.push(publisher, {from, std::move(publish)});
    wake();
}

void Origin::on_flush(unsigned from, const message::Flush& flush) {
    queues_.push(flush.publisher, {from, flush});
    wake();
}

void Origin::on_pass_holds(TaskId publisher) {
    queues_.pass_holds(publisher);
    wake();
}

void Origin::on_leave(TaskId publisher) {
    queues_.remove_when_empty(publisher);
    used_at_ = context_.now;
}

void Origin::on_drain() {
    if (!context_.accounts.is_short(*group_.account)) {
        queues_.pass_holds_of_departed();
        wake();
    }
}

void Origin::run() {
    if (!context_.table->is_joining && (queues_.busy_count() > 0 || !admitted_.empty())) {
        group_.account->matching.spend(*this, [this](Budget& budget) {
            while (dispatch_next(budget)) {
            }
        });
    }
    answer_barriers();
}

bool Origin::dispatch_next(Budget& budget) {
    if (joined_ == 0) {
        admit(budget);
        join();
    }
    if (joined_ == 0 || !survey_.advance(batch_, budget) ||
        !fanout_.has_room(group_.label, batch_, *this)) {
        return false;
    }
    const std::size_t share = std::max(round_bytes_max / (queues_.busy_count() + 1), 4 * kib);
    const std::size_t batch_bytes_max = std::min(dispatch(), share);
    for (; joined_ > 0; --joined_, admitted_.pop_front()) {
        const Request& request = admitted_.front();
        ++ordinal_;
        context_.mailbox.post(request.from,
                              message::Dispatched{group_.label, publish_in(request).publisher,
                                                  request.passed_depth, batch_bytes_max});
    }
    batch_ = {};
    survey_.clear();
    selections_.clear();
    return true;
}

void Origin::admit(Budget& budget) {
    for (std::size_t bytes = 0;
         admitted_.empty() || (is_joinable(admitted_.back()) && bytes < joined_bytes_max &&
                               admitted_.size() < joined_bytes_max / 64);) {
        std::optional<Request> request = queues_.next(budget);
        if (!request) {
            return;
        }
        if (const auto* flush = std::get_if<message::Flush>(&request->body)) {
            barriers_.push_back({request->from, *flush, ordinal_ + admitted_.size()});
        } else {
            bytes += publish_in(admitted_.emplace_back(std::move(*request))).batch.buffer->size;
        }
    }
}

void Origin::join() {
    if (admitted_.empty()) {
        return;
    }
    const std::ranges::subrange small(admitted_.begin(),
                                      std::ranges::find_if_not(admitted_, is_joinable));
    std::size_t bytes = 0;
    for (const Request& request : small) {
        bytes += publish_in(request).batch.buffer->size;
        ++joined_;
    }
    TenantQuota& quota = group_.account->published;
    BufferRef all = joined_ > 1 && bytes <= wire::payload_bytes_max
                        ? quota.charge(quota.pool().allocate(bytes), group_.label.tier)
                        : nullptr;
    if (!all) {
        joined_ = 1;
        batch_ = publish_in(admitted_.front()).batch;
        return;
    }
    for (const Request& request : small) {
        const Bytes frames = publish_in(request).batch.buffer->bytes();
        store(all->extend(frames.size()).data(), frames);
    }
    batch_ = *Batch::of(std::move(all));
}

/// Returns the size of batch that suits the slowest path that is waited for, or else the fastest.
std::size_t Origin::dispatch() {
    if (!fanout_.send(group_.label, {}, batch_) && survey_.recipients().empty()) {
        context_.counters.frame_drops[FrameDrop::no_subscriber].add(batch_.frames);
    }
    Time sealed_at = Time::min();
    for (const Request& request : admitted_ | std::views::take(joined_)) {
        sealed_at = std::max(sealed_at, publish_in(request).sealed_at);
    }
    std::size_t slowest = wire::payload_bytes_max;
    std::size_t fastest = 0;
    for (Recipient& recipient : survey_.recipients()) {
        const Destination* const destination = context_.table->find(recipient.run);
        if (destination == nullptr) { // It has ended since the survey.
            continue;
        }
        OutboundFlow& flow =
            group_.flows.try_emplace(recipient.run, group_, *destination).first->second;
        const DropPolicy policy =
            recipient.awaited.empty() || waits_for_nobody(group_.label, *destination)
                ? DropPolicy::expendable
            : recipient.awaited.frames() < recipient.wanted.frames() ? DropPolicy::mixed
                                                                     : DropPolicy::essential;
        offer(recipient, flow, {ordinal_ + 1, sealed_at, policy, recipient.interests_version});
        const std::size_t bytes = flow.reach() < Reach::unreachable ? flow.sender.bundle_bytes_max()
                                                                    : wire::payload_bytes_max;
        slowest = policy == DropPolicy::essential ? std::min(slowest, bytes) : slowest;
        fastest = std::max(fastest, bytes);
    }
    return fastest > 0 ? std::min(slowest, fastest) : slowest;
}

void Origin::offer(Recipient& recipient, OutboundFlow& flow, BatchInfo info) {
    const Destination& destination = flow.destination();
    const auto skip = [&](FrameDrop reason) {
        flow.skip(Survey::take_losses(recipient, batch_, false, wire::GapCause::shed));
        context_.counters.frame_drops[reason].add(recipient.wanted.frames());
    };
    if (destination.reach == Reach::abandoned) {
        // No loss is noted: a gateway that is gone for good must not fail every flush for ever.
        skip(FrameDrop::given_up);
    } else if (flow.takes_at_once()) {
        flow.push(selection_for(recipient, destination.first_hop()), info);
    } else if (flow.reach() == Reach::unreachable && info.policy != DropPolicy::expendable) {
        skip(FrameDrop::unreachable);
        note_loss(destination, info.sealed_at);
    } else {
        queue(recipient, flow, info);
    }
}

/// The frames that anyone behind a first hop wants. They all get the same, and each filters again.
const Batch& Origin::selection_for(const Recipient& recipient, wire::RunId first_hop) {
    if (recipient.wanted.frames() == batch_.frames) {
        return batch_;
    }
    const auto [selection, is_new] = selections_.try_emplace(first_hop);
    if (is_new) {
        Picks picks(context_.memory.nodes());
        for (const Recipient& other : survey_.recipients()) {
            const Destination* const destination = context_.table->find(other.run);
            if (destination != nullptr && destination->first_hop() == first_hop) {
                picks = Picks::either(picks, other.wanted);
            }
        }
        selection->second = batch_.narrow(picks, group_.account->published).value_or(batch_);
    }
    return selection->second;
}

// A queued batch travels alone, so it need hold only what this destination wants.
void Origin::queue(Recipient& recipient, OutboundFlow& flow, BatchInfo info) {
    TenantQuota& quota = group_.account->published;
    const bool keeps_awaited = info.policy != DropPolicy::expendable;
    Losses loss = Survey::take_losses(recipient, batch_, keeps_awaited, wire::GapCause::congested);
    const Batch wanted = batch_.narrow(recipient.wanted, quota).value_or(batch_);
    const std::optional<Batch> essential = !keeps_awaited ? Batch{}
                                           : info.policy == DropPolicy::mixed
                                               ? batch_.narrow(recipient.awaited, quota)
                                               : std::nullopt;
    flow.queue(wanted, essential.value_or(wanted),
               essential ? std::move(loss) : Losses(context_.memory.nodes()), info);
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
    queues_.on_new_table();
    wake();
}

void Origin::on_tick() {
    for (auto& [run, flow] : group_.flows) {
        if (!flow.is_empty()) {
            flow.wake();
        }
    }
    const bool has_work = queues_.busy_count() > 0 || !admitted_.empty() || !barriers_.empty();
    if (has_work) {
        wake();
    }
    if (has_work || queues_.has_publishers()) {
        used_at_ = context_.now;
    }
    is_over_ = context_.now - used_at_ > unused_time_max &&
               std::ranges::count_if(group_.flows, [](auto& entry) {
                   return entry.second.finish();
               }) == std::ssize(group_.flows);
}

bool Origin::holds_frames() const {
    return queues_.busy_count() > 0 || !admitted_.empty() ||
           std::ranges::any_of(group_.flows,
                               [](const auto& entry) { return entry.second.holds_frames(); });
}

bool Origin::holds_frames_for(wire::RunId destination) const {
    const auto found = group_.flows.find(destination);
    return found != group_.flows.end() && found->second.holds_frames();
}

// Batches mix the frames of publishers, so this errs on the safe side: a flush can fail for another
// publisher's frame, but never succeeds when one of its own is in doubt.
std::optional<message::Flushed> Origin::judge(const Barrier& barrier) const {
    if (barrier.ordinal > ordinal_) {
        return std::nullopt;
    }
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
