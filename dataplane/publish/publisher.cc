#include "dataplane/publish/publisher.hh"

#include "dataplane/queue/frame_copy.hh"
#include <algorithm>

namespace trunkline::dataplane {
namespace {

/// Only a superuser has more than one.
constexpr std::size_t tenants_per_publisher_max = 4096;
constexpr std::size_t large_frame_bytes = 4 * mib;

} // namespace

Publisher::Use::Use(Context& context, TenantId tenant_id)
    : tenant(tenant_id), account(context.accounts[tenant]), batchers(context.memory.nodes()),
      by_shard(tiers * context.settings.shards, context.memory.nodes()) {}

bool Publisher::enter(TenantId tenant) {
    if (use_ != nullptr && use_->tenant == tenant) {
        return true;
    }
    if (uses_.size() >= tenants_per_publisher_max && !uses_.contains(tenant)) {
        return false;
    }
    ingress_.publishers_.try_emplace(id_, this);
    use_ = &uses_.try_emplace(tenant, ingress_.context_, tenant).first->second;
    return true;
}

Batcher& Publisher::add_batcher(std::uint16_t shard, wire::Tier tier) {
    Batcher& added = use_->batchers.emplace_back(ingress_, job_, id_, use_->account->published,
                                                 wire::FlowLabel{use_->tenant, shard, tier});
    use_->by_shard[place_of(shard, tier)] = &added;
    return added;
}

Batcher& Publisher::batcher_of(wire::FlowLabel label) const {
    return *uses_.at(label.tenant).by_shard[place_of(label.shard, label.tier)];
}

// Room is always left for smaller frames, whatever larger ones are on their way.
bool Publisher::may_gather(std::size_t more_bytes, std::size_t frame_bytes) const {
    const Account& account = *use_->account;
    const std::size_t sixteenths = frame_bytes > large_frame_bytes         ? 8
                                   : frame_bytes > wire::payload_bytes_max ? 9
                                                                           : 10;
    return account.gathering_bytes == 0 ||
           account.gathering_bytes + more_bytes <=
               account.published.pool().total_bytes() / 16 * sixteenths;
}

void Publisher::count_gathered(std::size_t bytes) {
    Account& account = *use_->account;
    account.gathering_bytes += bytes - std::exchange(gathering_bytes_, bytes);
    if (bytes == 0 && account.first_to_grow == id_) {
        account.first_to_grow = 0;
    }
}

Buffer* Publisher::begin_frame(std::size_t frame_bytes, wire::Tier tier) {
    // A publisher that is held must not keep several of the largest frames in memory.
    if (std::ranges::any_of(use_->batchers, [](const Batcher& one) {
            return one.large_bytes_waiting() > 2 * large_frame_bytes;
        })) {
        awaits_dispatch_ = true;
        return nullptr;
    }
    TenantQuota& quota = use_->account->published;
    if (may_gather(frame_bytes, frame_bytes) && quota.admits(frame_bytes, tier)) {
        gathering_ =
            quota.charge(quota.pool().allocate_chain(frame_bytes, wire::payload_bytes_max), tier);
    }
    if (!gathering_) {
        ingress_.memory_waiters_.add(job_);
        return nullptr;
    }
    gathering_tier_ = tier;
    count_gathered(frame_bytes);
    return gathering_.get();
}

Buffer* Publisher::begin_growing_frame(wire::Tier tier) {
    return begin_frame(wire::payload_bytes_max, tier);
}

// Half-grown frames give nothing back, so one of them may always finish, and the quota is not asked
// again.
Buffer* Publisher::grow_frame(Buffer& last) {
    constexpr std::size_t step = wire::payload_bytes_max;
    Account& account = *use_->account;
    const bool has_room = may_gather(step, gathering_bytes_ + step);
    if (!has_room && account.first_to_grow == 0) {
        account.first_to_grow = id_;
    }
    if (has_room || account.first_to_grow == id_) {
        last.next = account.published.charge(account.published.pool().allocate_chain(step, step));
    }
    if (last.next) {
        count_gathered(gathering_bytes_ + step);
    } else {
        ingress_.memory_waiters_.add(job_);
    }
    return last.next.get();
}

bool Publisher::end_frame() {
    const std::uint16_t shard = wire::shard_of(wire::Frame(gathering_->data).route_hash(),
                                               ingress_.context_.settings.shards);
    const bool is_sent = batcher(shard, gathering_tier_).send_alone(gathering_);
    if (is_sent) {
        note_published(shard, gathering_tier_);
        count_gathered(0);
    }
    return is_sent;
}

BufferRef Publisher::take_frame() {
    BufferRef frame = gathering_;
    abandon_frame();
    return frame;
}

bool Publisher::publish(const FrameCopy& frame) {
    const wire::Tier tier = wire::tier_for(frame.fields.topic);
    if (frame.size() <= wire::payload_bytes_max) {
        const MutableBytes room =
            append(frame.fields.key_hash ^ frame.fields.spread, frame.size(), tier);
        if (!room.empty()) {
            frame.write(room);
        }
        return !room.empty();
    }
    if (Buffer* const first = gathering_ ? nullptr : begin_frame(frame.size(), tier)) {
        frame.write({first->data, first->size}, first->next.get());
    }
    return gathering_ && end_frame();
}

void Publisher::abandon_frame() {
    gathering_ = nullptr;
    if (use_ != nullptr) {
        count_gathered(0);
    }
}

void Publisher::on_dispatched(const message::Dispatched& dispatched) {
    batcher_of(dispatched.label).on_dispatched(dispatched);
    if (std::exchange(awaits_dispatch_, false)) {
        job_.wake();
    }
}

bool Publisher::has_open_batch() const {
    return std::ranges::any_of(uses_, [](const auto& entry) {
        return std::ranges::any_of(entry.second.batchers, &Batcher::has_open_batch);
    });
}

HoldDepth Publisher::hold_depth() const {
    HoldDepth depth = 0;
    for (const auto& [tenant, use] : uses_) {
        for (const Batcher& one : use.batchers) {
            depth = std::max(depth, one.hold_depth());
        }
    }
    return depth;
}

void Publisher::let_pass_holds(bool passes, bool passes_queues) {
    passes_holds_ = passes;
    for (auto& [tenant, use] : uses_) {
        for (Batcher& one : use.batchers) {
            one.let_pass_holds(one.label().tier == wire::Tier::queue
                                   ? passes_queues
                                   : passes && !ingress_.context_.accounts.is_short(*use.account));
        }
    }
}

bool Publisher::seal_unconfirmed(const Use& use) const {
    for (std::size_t place = 0; place < use.by_shard.size(); ++place) {
        if (use.unconfirmed.places[place] && !use.by_shard[place]->seal()) {
            return false;
        }
    }
    return true;
}

void Publisher::note_missed(std::string_view topic, std::int32_t route_hash) {
    Context& context = ingress_.context_;
    const std::uint16_t shard = wire::shard_of(route_hash, context.settings.shards);
    context.mailbox.post(context.settings.owner_of(shard),
                         message::Missed{{use_->tenant, shard}, TopicName(topic)});
}

bool Publisher::begin_flush(wire::FlushLevel level) {
    if (!std::ranges::all_of(
            uses_, [this](const auto& entry) { return seal_unconfirmed(entry.second); })) {
        return false;
    }
    flush_ = Flush{0, {id_, FlushOutcome::confirmed}};
    for (auto& [tenant, use] : uses_) {
        use.covered = std::exchange(use.unconfirmed, {});
        flush_->answers_due += use.covered.places.count();
    }

    Context& context = ingress_.context_;
    for (const auto& [tenant, use] : uses_) {
        for (std::size_t place = 0; place < use.by_shard.size(); ++place) {
            if (use.covered.places[place]) {
                const wire::FlowLabel label = use.by_shard[place]->label();
                context.mailbox.post(context.settings.owner_of(label.shard),
                                     message::Flush{label, id_, use.covered.since, level});
            }
        }
    }
    return true;
}

void Publisher::on_flushed(const message::Flushed& flushed) {
    if (flushed.outcome > flush_->result.outcome) {
        flush_->result = flushed;
    }
    if (--flush_->answers_due == 0) {
        job_.wake();
    }
}

std::optional<message::Flushed> Publisher::take_flush_result() {
    if (!flush_ || flush_->answers_due > 0) {
        return std::nullopt;
    }
    const message::Flushed result = std::exchange(flush_, std::nullopt)->result;
    // Those frames are still held and may yet arrive, so the next flush asks about them again.
    if (result.outcome != FlushOutcome::confirmed && result.outcome < FlushOutcome::lost) {
        for (auto& [tenant, use] : uses_) {
            use.unconfirmed.places |= use.covered.places;
            use.unconfirmed.since = std::min(use.unconfirmed.since, use.covered.since);
        }
    }
    return result;
}

void Publisher::close() {
    ingress_.publishers_.erase(id_);
    flush_.reset();
    abandon_frame();
    for (auto& [tenant, use] : uses_) {
        std::ranges::for_each(use.batchers, &Batcher::close);
    }
    use_ = nullptr;
    uses_.clear();
    job_.stop_waiting();
}

} // namespace trunkline::dataplane
