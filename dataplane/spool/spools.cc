#include "dataplane/spool/spools.hh"

namespace trunkline::dataplane {

using Phase = GatewaySpool::Phase;

Spools::Entry* Spools::find(const Destination& destination) {
    const auto found = spools_.empty() || destination.is_heir
                           ? spools_.end()
                           : spools_.find(hash_of(destination.name.view()));
    return found != spools_.end() ? &found->second : nullptr;
}

Spools::Entry& Spools::spool_for(const NodeName& name) {
    return spools_.try_emplace(hash_of(name.view()), group_, losses_, name).first->second;
}

void Spools::resume(const command::Resume& resume) {
    spool_for(NodeName(resume.gateway)).spool.resume(resume.standing, resume.topics);
}

void Spools::recall_if_away(OutboundFlow& flow) {
    const Destination& destination = flow.destination();
    const Reach reach = flow.reach();
    if (reach < Reach::unreachable ||
        !(flow.has_sent() || (reach == Reach::abandoned && flow.holds_frames()))) {
        return;
    }
    const OutboundFlow::SentList recalled = flow.recall(!destination.is_heir);
    if (destination.is_heir) {
        for (const OutboundFlow::Sent& sent : recalled) {
            losses_.note(sent.info.publisher, sent.info.sealed_at, destination.name);
        }
    } else if (!recalled.empty()) {
        Entry& entry = spool_for(destination.name);
        entry.run = destination.run;
        entry.spool.take_back(recalled);
    }
}

// Its plain subscriptions have ended with it.
void Spools::on_ended(OutboundFlow& flow) {
    const NodeName& name = flow.destination().name;
    OutboundFlow::SentList recalled = flow.recall(true);
    recalled.remove_if([&](const OutboundFlow::Sent& sent) {
        const bool is_lost = !sent.info.is_durable() && !sent.info.is_stored();
        if (is_lost) {
            context_.counters.frame_drops[FrameDrop::destination_lost].add(sent.batch.frames);
            losses_.note(sent.info.publisher, sent.info.sealed_at, name);
        }
        return is_lost;
    });
    if (!recalled.empty() || find(flow.destination()) != nullptr) {
        spool_for(name).spool.take_back(recalled);
    }
}

// Newer frames of the same topics will go through the spool, and must not be stored ahead of these.
void Spools::on_promoted(OutboundFlow& flow) {
    if (Entry* entry = find(flow.destination()); entry != nullptr && flow.has_sent()) {
        entry->spool.take_back(flow.recall(true));
    }
}

void Spools::follow(Entry& entry) {
    GatewaySpool& spool = entry.spool;
    const Destination* destination = context_.table->find(entry.run);
    if (destination == nullptr || destination->is_heir) {
        const auto& all = context_.table->destinations;
        const auto found = std::ranges::find_if(all, [&](const Destination& other) {
            return !other.is_heir && other.name == spool.gateway();
        });
        destination = found != all.end() ? &*found : nullptr;
        entry.run = destination != nullptr ? destination->run : 0;
    }
    if (destination == nullptr) {
        spool.on_forgotten();
        return;
    }
    const OutboundFlow& flow =
        group_.flows.try_emplace(destination->run, group_, *destination).first->second;
    if (flow.reach() >= Reach::unreachable || destination->is_closing) {
        spool.set_away(flow.has_sent());
    } else if (destination->reach == Reach::routed) {
        spool.set_back();
    }
}

void Spools::review() {
    for (auto& [run, flow] : group_.flows) {
        recall_if_away(flow);
    }
    if (context_.table->is_joining) {
        return;
    }
    for (auto next = spools_.begin(); next != spools_.end();) {
        Entry& entry = next->second;
        follow(entry);
        entry.spool.on_tick();
        if (entry.spool.phase() == Phase::replaying || context_.store.is_failing()) {
            group_.origin.wake();
        }
        const bool is_over = entry.spool.is_over() || (entry.run == 0 && !entry.spool.holds_any());
        next = is_over ? spools_.erase(next) : std::next(next);
    }
}

bool Spools::divert(const Batch& batch, Survey::Recipient& recipient, OutboundFlow& flow,
                    const BatchInfo& info) {
    const Destination& destination = flow.destination();
    const bool is_away = flow.reach() >= Reach::unreachable || destination.is_closing;
    Entry* entry = find(destination);
    if ((!is_away && entry == nullptr) || info.policy == DropPolicy::expendable ||
        destination.is_heir) {
        return true;
    }
    if (is_away) {
        recall_if_away(flow);
        entry = &spool_for(destination.name);
        follow(*entry);
    }
    GatewaySpool& spool = entry->spool;
    TenantQuota& quota = group_.account->published;
    if (!is_away) {
        const Picks behind = recipient.take_if(batch, [&](std::string_view topic) {
            return spool.phase() != Phase::caught_up && spool.has_topic(topic);
        });
        if (!behind.empty()) {
            // Without the memory for both parts, all of it waits.
            const std::optional<Batch> part = batch.narrow(behind, quota);
            if (!part || (!recipient.wanted.empty() && !batch.narrow(recipient.wanted, quota))) {
                spool.keep(batch, info);
                return false;
            }
            spool.keep(*part, info);
        }
        spool.note_live(recipient.wanted.bytes());
        return !recipient.wanted.empty();
    }
    const bool is_kept = info.is_durable() || !spool.is_full();
    if (is_kept) {
        spool.keep(batch.narrow(recipient.awaited, quota).value_or(batch), info);
    } else {
        losses_.note(info.publisher, info.sealed_at, destination.name);
    }
    const Losses lost = Survey::take_losses(recipient, batch, is_kept, wire::GapCause::shed);
    context_.counters.frame_drops[FrameDrop::unreachable].add(lost.frames);
    spool.skip(lost, destination.run);
    return false;
}

void Spools::skip(const Losses& losses, OutboundFlow& flow) {
    if (Entry* entry = find(flow.destination());
        entry != nullptr && entry->spool.phase() != Phase::caught_up) {
        entry->spool.skip(losses, flow.destination().run);
    } else {
        flow.skip(losses);
        flow.wake();
    }
}

void Spools::on_settled(const OutboundFlow& flow, const OutboundFlow::SentList& settled) {
    if (Entry* entry = find(flow.destination())) {
        entry->spool.on_settled(settled);
    }
}

void Spools::on_leave(TaskId publisher) {
    for (auto& [hash, entry] : spools_) {
        entry.spool.on_leave(publisher);
    }
}

void Spools::hurry() {
    for (auto& [hash, entry] : spools_) {
        entry.spool.hurry();
    }
}

void Spools::replay(const PublisherQueues& queues, Budget& budget) {
    for (auto& [hash, entry] : spools_) {
        if (const auto flow = group_.flows.find(entry.run); flow != group_.flows.end()) {
            entry.spool.replay(flow->second, queues.has_line_at(entry.run), budget);
        }
    }
}

// A gateway that is away may be gone for good, so only its durable subscriptions wait for room.
void Spools::list_obstacles(std::pmr::vector<Obstacle>& obstacles) const {
    for (const auto& [hash, entry] : spools_) {
        const GatewaySpool& spool = entry.spool;
        const Destination* const destination = context_.table->find(entry.run);
        if (destination == nullptr) {
            continue;
        }
        const bool is_away = destination->reach >= Reach::unreachable || destination->is_closing;
        const bool has_no_room = spool.is_full() && (is_away || spool.phase() == Phase::away);
        // A failing store still takes a tail's worth, so that a flush can say why it fails.
        if (spool.is_backed_up() || (has_no_room && !context_.store.is_failing())) {
            obstacles.push_back({destination->interests.get(),
                                 has_no_room ? Claim::durable : Claim::wait,
                                 is_away ? nullptr : &spool});
        }
    }
}

bool Spools::judge(const Flushing& flush, wire::FlushLevel level, message::Flushed& answer) {
    const auto worsen = [&](FlushOutcome outcome, const NodeName& gateway) {
        answer =
            outcome > answer.outcome ? message::Flushed{flush.publisher, outcome, gateway} : answer;
    };
    bool is_decided = true;
    for (auto& [hash, entry] : spools_) {
        GatewaySpool& spool = entry.spool;
        const bool is_away = spool.phase() == Phase::away;
        if (spool.holds_in_memory(flush)) {
            if (is_away && context_.store.is_failing()) {
                worsen(FlushOutcome::store_failed, context_.table->self);
                continue;
            }
            if (level == wire::FlushLevel::stored) {
                spool.hurry();
            }
            is_decided = false;
        } else if (spool.holds_on_disk(flush)) {
            is_decided &= is_away || level == wire::FlushLevel::stored;
            worsen(level == wire::FlushLevel::stored ? FlushOutcome::stored : FlushOutcome::held,
                   spool.gateway());
        }
    }
    return is_decided;
}

bool Spools::holds_frames_in_memory() const {
    return std::ranges::any_of(
        spools_, [](const auto& entry) { return entry.second.spool.holds_frames_in_memory(); });
}

} // namespace trunkline::dataplane
