#include "dataplane/queue/queues.hh"

namespace trunkline::dataplane {
namespace {

/// Of one tenant on one worker. It may have as many retained frames.
constexpr std::size_t queues_max = 16384;
constexpr Duration queue_tick_spacing = std::chrono::milliseconds(200);

std::pair<TenantId, bool> share_of(TenantId tenant, std::string_view name) {
    return {tenant, wire::is_queue(wire::kind_of(name))};
}

} // namespace

Queues::Queues(Context& context, Exchange& exchange, Journal& journal)
    : context_(context), exchange_(exchange), journal_(journal), dealings_(context.memory.nodes()),
      by_line_(context.memory.nodes()), queues_(context.memory.nodes()),
      by_name_(context.memory.nodes()), counts_(context.memory.nodes()),
      sources_(context.memory.nodes()), found_(context.memory.nodes()),
      unconfirmed_(context.memory.nodes()) {}

Queue* Queues::find_or_add(TenantId tenant, std::string_view name) {
    const auto found = by_name_.find({tenant, name});
    if (found != by_name_.end()) {
        return found->second;
    }
    return counts_[share_of(tenant, name)] < queues_max ? &add(tenant, name) : nullptr;
}

Queue& Queues::add(TenantId tenant, std::string_view name) {
    Queue& queue = queues_.emplace_back(*this, tenant, name);
    by_name_.emplace(std::pair(tenant, std::string_view(queue.name)), &queue);
    ++counts_[share_of(tenant, name)];
    context_.counters.queues.set(queues_.size());
    queue.find_consumers();
    return queue;
}

void Queues::resume(const command::ResumeQueue& resume) {
    const auto found = by_name_.find({resume.tenant, resume.name});
    (found != by_name_.end() ? *found->second : add(resume.tenant, resume.name)).resume(resume);
}

void Queues::clear(command::ClearQueue& clear) {
    const auto found = by_name_.find({clear.tenant, clear.name});
    clear.had_frames = found != by_name_.end() && found->second->clear();
}

// Each gets a buffer of its own, since it may stay for ever. An empty one hides older ones.
void Queues::retain(TenantId tenant, const Batch& batch) {
    batch.for_each_frame([&](const wire::Frame& frame, Stretch one) {
        if (!frame.is_retained()) {
            return;
        }
        Queue* const queue = find_or_add(tenant, frame.topic());
        if (queue == nullptr) {
            return context_.counters.frame_drops[FrameDrop::not_retained].add();
        }
        Picks picks(context_.memory.nodes());
        picks.pick(one);
        const std::optional<Batch> own = batch.narrow(picks, context_.accounts[tenant].published);
        queue->clear();
        queue->add(own.value_or(batch), {own ? 0 : one.offset, one.bytes, 1},
                   {wire::priority_default, false});
    });
}

void Queues::on_note(TenantId tenant, wire::RunId from, const wire::Note& note,
                     std::string_view cause) {
    using Kind = wire::Note::Kind;
    if (note.kind == Kind::poll) {
        exchange_.send(
            tenant, from,
            {.kind = Kind::polled, .consumer = note.consumer, .count = context_.settings.workers});
    } else if (context_.settings.owner_of_queue(note.tickets.route) != context_.worker) {
        return;
    } else if (note.kind == Kind::settle || note.kind == Kind::commit) {
        const auto owner = by_line_.find(note.tickets.line);
        if (owner != by_line_.end() && owner->second->tenant == tenant) {
            owner->second->settle(note.tickets, note.session, cause);
        }
        if (note.kind == Kind::commit) {
            wire::Note answer = note;
            answer.kind = Kind::settled;
            unconfirmed_.push_back({tenant, from, answer});
        }
    } else if (const auto found = dealings_.find(note.session); found != dealings_.end()) {
        const auto [queue, dealing] = found->second;
        if (queue->tenant == tenant && dealing->run == from) {
            queue->on_note(*dealing, note);
        }
    }
}

void Queues::on_answer(StoreRequest& /*request*/) {
    for (; syncing_ > 0; --syncing_, unconfirmed_.pop_front()) {
        const auto& [tenant, run, answer] = unconfirmed_.front();
        exchange_.send(tenant, run, answer);
    }
}

void Queues::on_break(TenantId tenant, wire::RunId run) {
    for (auto next = by_name_.lower_bound({tenant, ""});
         next != by_name_.end() && next->first.first == tenant; ++next) {
        next->second->on_break(run);
    }
}

void Queues::on_new_table() {
    sources_.clear();
    std::uint64_t digest = 0;
    for (const auto& interests : context_.table->by_worker) {
        if (interests->consumers_version != 0) {
            sources_.push_back({context_.settings.run, interests.get(), {}});
            digest = mix(digest, interests->consumers_version);
        }
    }
    for (const Destination& other : context_.table->destinations) {
        digest = mix(mix(digest, other.run), static_cast<std::uint64_t>(other.reach));
        if (other.interests->consumers_version != 0 && other.reach < Reach::unreachable) {
            sources_.push_back({other.run, other.interests.get(), other.round_trip});
            digest = mix(mix(digest, other.interests->consumers_version),
                         other.round_trip / std::chrono::milliseconds(1));
        }
    }
    if (std::exchange(sources_digest_, digest) != digest) {
        std::ranges::for_each(queues_, &Queue::find_consumers);
    }
}

void Queues::on_tick() {
    totals_.for_store.release_all();
    if (context_.now - ticked_at_ >= queue_tick_spacing) {
        tick_all();
    }
}

void Queues::tick_all() {
    ticked_at_ = context_.now;
    for (auto next = queues_.begin(); next != queues_.end();) {
        if (!next->on_tick()) {
            ++next;
            continue;
        }
        if (const auto share = share_of(next->tenant, next->name); --counts_[share] == 0) {
            counts_.erase(share);
        }
        by_name_.erase({next->tenant, next->name});
        next = queues_.erase(next);
    }
    context_.counters.queues.set(queues_.size());
    // The queues have just sent the store their settlements.
    if (syncing_ == 0 && !unconfirmed_.empty()) {
        syncing_ = unconfirmed_.size();
        context_.store.send(this, 0, storage::request::Sync{});
    }
}

bool Queues::on_drain() {
    is_draining_ = true;
    tick_all();
    return std::ranges::any_of(queues_, &Queue::is_busy);
}

// All queues together may keep an eighth of the memory. Past that they share half as much.
std::size_t Queues::cache_limit(const Account& account) const {
    const Settings& settings = context_.settings;
    if (context_.accounts.is_exhausted(account)) {
        return 0;
    }
    const std::size_t own = context_.accounts.behind_bytes_max(account);
    return context_.accounts.is_short(account) || totals_.cached_bytes > settings.memory_bytes / 8
               ? std::min(own, settings.memory_bytes / 16 / queues_.size())
               : own;
}

std::int32_t Queues::route_of(const Queue& queue) const {
    return !wire::is_queue(wire::kind_of(queue.name)) ? static_cast<std::int32_t>(context_.worker)
                                                      : wire::route_of(queue.name);
}

void Queues::list(std::vector<QueueState>& states) const {
    for (const Queue& queue : queues_) {
        if (wire::is_queue(wire::kind_of(queue.name)) && states.size() < states.capacity()) {
            queue.describe(states.emplace_back());
        }
    }
}

std::uint64_t Queues::frames_in_memory() const {
    QueueState all;
    for (const Queue& queue : queues_) {
        if (wire::kind_of(queue.name) == wire::Kind::queue) {
            queue.describe(all);
        }
    }
    return all.frames;
}

} // namespace trunkline::dataplane
