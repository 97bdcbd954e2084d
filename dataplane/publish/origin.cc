#include "dataplane/publish/origin.hh"

#include "dataplane/queue/queues.hh"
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

bool has_any_of(const Batch& batch, const std::vector<std::string>& wildcards) {
    bool has = false;
    for (const std::string& wildcard : wildcards) {
        batch.for_each_span(
            [&](const Batch::Span& span) { has = has || wire::matches(wildcard, span.topic); });
    }
    return has;
}

} // namespace

Origin::Origin(Context& context, Fanout& fanout, Queues& retained, LaneScheduler& lane_scheduler,
               wire::FlowLabel label)
    : Job(context.scheduler), context_(context), fanout_(fanout), retained_(retained),
      group_(context, lane_scheduler, *this, label), queues_(group_),
      admitted_(context.memory.nodes()), survey_(group_), selections_(context.memory.nodes()),
      barriers_(context.memory.nodes()) {}

void Origin::on_publish(unsigned from, message::Publish&& publish) {
    context_.topics.note(context_.settings.run, group_.label.tenant, publish.batch);
    const TaskId publisher = publish.publisher;
    losses_.enter(publisher);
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
    losses_.leave(publisher);
    spools_.on_leave(publisher);
    used_at_ = context_.now;
}

void Origin::on_drain() {
    spools_.hurry();
    if (!context_.accounts.is_short(*group_.account)) {
        queues_.pass_holds_of_departed();
        wake();
    }
}

void Origin::on_missed(std::string_view topic) {
    if (std::ranges::count(missed_, topic, &TopicName::view) == 0) {
        missed_.emplace_back(topic);
    }
    used_at_ = context_.now;
    wake();
}

// The loss counts as one frame in each flow, since a gap is a jump in the count.
bool Origin::tell_missed() {
    const std::string_view topic = missed_.front().view();
    Losses losses(context_.memory.nodes());
    losses.blame(wire::digests_of(topic), losses.frames = 1, wire::GapCause::origin_lost);
    const Missing missing{context_.table->self, 1, 1,
                          context_.memory.headers.copy_of(losses.bytes())};
    if (!missing.losses || !fanout_.has_room_for_gap(group_.label, *this)) {
        return false;
    }
    fanout_.send(group_.label, {}, missing);
    durables_.push({.content = missing, .place = ordinal_, .sealed_at = Time::min()});
    for (const Destination& destination : context_.table->destinations) {
        if (destination.interests->has(group_.label.tenant, topic)) {
            spools_.skip(
                losses,
                group_.flows.try_emplace(destination.run, group_, destination).first->second);
        }
    }
    missed_.pop_front();
    return true;
}

void Origin::run() {
    while (!context_.table->is_joining && !missed_.empty() && tell_missed()) {
    }
    if (!context_.table->is_joining && missed_.empty() &&
        (queues_.busy_count() > 0 || !admitted_.empty() || !spools_.empty())) {
        group_.account->matching.spend(*this, [this](Budget& budget) {
            spools_.replay(queues_, budget);
            while (dispatch_next(budget)) {
            }
            spools_.replay(queues_, budget);
        });
    }
    answer_barriers();
}

void Origin::find_obstacles() {
    const std::size_t window = context_.settings.flow_window_bytes;
    const bool is_short = context_.accounts.is_short(*group_.account);
    const auto is_too_much = [&](std::size_t bytes) { return bytes >= (is_short ? 1 : window); };
    obstacles_.clear();
    if (context_.table->has_durables) {
        if (is_too_much(durables_.memory_bytes())) {
            obstacles_.push_back({context_.table->durables->interests.get(), Claim::durable});
        }
        for (const auto& [run, flow] : group_.flows) {
            if (is_too_much(flow.unsynced_bytes())) {
                obstacles_.push_back({flow.destination().interests.get(), Claim::durable});
            }
        }
    }
    spools_.list_obstacles(obstacles_);
    queues_.set_obstacles(obstacles_);
}

bool Origin::dispatch_next(Budget& budget) {
    if (joined_ == 0) {
        find_obstacles();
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

// While any frame may wait for a disk, batches stay apart, so that a flush waits only for its own.
void Origin::admit(Budget& budget) {
    const bool may_join = !context_.table->has_durables && spools_.empty();
    for (std::size_t bytes = 0; admitted_.empty() || (may_join && is_joinable(admitted_.back()) &&
                                                      bytes < joined_bytes_max &&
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
    Time sealed_at = Time::min();
    for (const Request& request : admitted_ | std::views::take(joined_)) {
        sealed_at = std::max(sealed_at, publish_in(request).sealed_at);
    }
    const TaskId publisher = joined_ == 1 ? publish_in(admitted_.front()).publisher : 0;
    const bool is_kept = group_.label.tier == wire::Tier::bulk &&
                         DurableInbox::may_want(*context_.table, group_.label.tenant, batch_);
    if (is_kept) {
        durables_.push({batch_, {}, {}, ordinal_ + 1, publisher, sealed_at});
    }
    if (batch_.has_retained) {
        retained_.retain(group_.label.tenant, batch_);
    }
    if (!fanout_.send(group_.label, {}, batch_) && !is_kept && !batch_.has_retained &&
        survey_.recipients().empty()) {
        context_.counters.frame_drops[FrameDrop::no_subscriber].add(batch_.frames);
        context_.unwanted.note(group_.label.tenant, batch_, context_.now);
    }
    const bool is_twin = has_any_of(batch_, context_.table->twin_topics);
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
        const std::uint8_t keeping = recipient.is_durable   ? wire::DataFields::wants_sync
                                     : destination->is_heir ? wire::DataFields::not_for_durables
                                                            : 0;
        BatchInfo info{ordinal_ + 1, sealed_at,     policy, recipient.interests_version,
                       publisher,    recipient.run, keeping};
        info.is_twin = is_twin;
        if (spools_.divert(batch_, recipient, flow, info)) {
            offer(recipient, flow, info);
        }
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
    if (flow.reach() >= Reach::unreachable && info.policy != DropPolicy::expendable) {
        skip(FrameDrop::unreachable); // It is an heir, and has no spool.
        losses_.note(info.publisher, info.sealed_at, destination.name);
    } else if (destination.reach == Reach::abandoned) {
        skip(FrameDrop::given_up);
    } else if (flow.takes_at_once() && spools_.empty()) {
        flow.push_live(selection_for(recipient, destination.first_hop()), info);
    } else if (flow.takes_at_once()) {
        // It must not carry frames that this gateway gets from its spool too.
        flow.push_live(batch_.narrow(recipient.wanted, group_.account->published).value_or(batch_),
                       info);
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
                                ? found->second.sender.on_ack(ack, context_.now, wall_clock_ms())
                                : Verdict::implausible;
    if (verdict == Verdict::implausible) {
        context_.counters.bundle_drops[BundleDrop::unknown_flow].add();
        return;
    }
    OutboundFlow& flow = found->second;
    if (verdict == Verdict::frames_discarded) {
        context_.counters.frame_drops[FrameDrop::destination_lost].add();
        losses_.note(0, context_.now, flow.destination().name);
    }
    spools_.on_settled(flow, flow.settle(ack));
    flow.wake();
    wake();
}

// The old table is still alive here, so a flow can name a destination that the new one lacks.
void Origin::on_new_table() {
    // A gateway's next run takes over what its last one wanted, and one that closes wants less.
    // Either makes a survey void.
    std::uint64_t runs = 0;
    for (const Destination& destination : context_.table->destinations) {
        runs = mix(mix(runs, destination.run),
                   (destination.is_heir ? 1U : 0U) | (destination.is_closing ? 2U : 0U));
    }
    if (std::exchange(runs_digest_, runs) != runs) {
        survey_.clear();
    }
    for (auto next = group_.flows.begin(); next != group_.flows.end();) {
        const bool has_ended = context_.table->find(next->first) == nullptr;
        if (has_ended) {
            spools_.on_ended(next->second);
        }
        next = has_ended ? group_.flows.erase(next) : std::next(next);
    }
    for (auto& [run, flow] : group_.flows) {
        const bool was_heir = flow.destination().is_heir;
        flow.follow(*context_.table->find(run));
        if (was_heir && !flow.destination().is_heir) {
            spools_.on_promoted(flow);
        }
    }
    spools_.review();
    find_obstacles();
    queues_.on_new_table();
    durables_.wake();
    wake();
}

void Origin::on_tick() {
    spools_.review();
    find_obstacles();
    for (auto& [run, flow] : group_.flows) {
        if (!flow.is_empty()) {
            flow.wake();
        }
    }
    const bool has_work =
        queues_.busy_count() > 0 || !admitted_.empty() || !barriers_.empty() || !missed_.empty();
    if (has_work) {
        wake();
    }
    if (has_work || queues_.has_publishers() || !spools_.empty() || !durables_.items().empty()) {
        used_at_ = context_.now;
    }
    is_over_ = context_.now - used_at_ > unused_time_max &&
               std::ranges::count_if(group_.flows, [](auto& entry) {
                   return entry.second.finish();
               }) == std::ssize(group_.flows);
}

bool Origin::holds_unstored_frames() const {
    return queues_.busy_count() > 0 || !admitted_.empty() || !durables_.items().empty() ||
           spools_.holds_frames_in_memory() ||
           std::ranges::any_of(group_.flows, [](const auto& entry) {
               return entry.second.holds_unstored_frames();
           });
}

bool Origin::holds_frames() const {
    return holds_unstored_frames() || std::ranges::any_of(group_.flows, [](const auto& entry) {
               return entry.second.holds_frames();
           });
}

bool Origin::holds_frames_for(wire::RunId destination) const {
    const auto found = group_.flows.find(destination);
    return found != group_.flows.end() && found->second.holds_frames();
}

// A batch that joins the frames of publishers counts for them all. So a flush can fail for another
// publisher's frame, but never succeeds when one of its own is in doubt.
std::optional<message::Flushed> Origin::judge(const Barrier& barrier) {
    const Flushing flush{barrier.flush.publisher, barrier.ordinal, barrier.flush.since};
    message::Flushed answer{flush.publisher, FlushOutcome::confirmed};
    if (barrier.ordinal > ordinal_ || !spools_.judge(flush, barrier.flush.level, answer)) {
        return std::nullopt;
    }
    if (std::ranges::any_of(durables_.items(), [&](const DurableInbox::Item& item) {
            return item.place <= flush.ordinal && flush.covers(item.publisher, item.sealed_at);
        })) {
        if (!context_.store.is_failing()) {
            return std::nullopt;
        }
        answer = {flush.publisher, FlushOutcome::store_failed, context_.table->self};
    }
    for (const auto& [run, flow] : group_.flows) {
        const bool awaits_sync = flow.awaits_sync(flush);
        if (flow.awaits_arrival(flush) || (awaits_sync && !flow.is_store_failing())) {
            return std::nullopt;
        }
        if (awaits_sync) {
            answer = {flush.publisher, FlushOutcome::store_failed, flow.destination().name};
        }
    }
    if (const NodeName* gateway = losses_.find(flush)) {
        answer = {flush.publisher, FlushOutcome::lost, *gateway};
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
