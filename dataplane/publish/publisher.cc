#include "dataplane/publish/publisher.hh"

namespace trunkline::dataplane {

bool Publisher::enter(TenantId tenant) {
    Ingress::Tenancy* tenancy = ingress_.tenancy_of(tenant);
    if (tenancy != nullptr) {
        use_ = &uses_.try_emplace(tenant, Use{*tenancy}).first->second;
    }
    return tenancy != nullptr;
}

Buffer* Publisher::begin_frame(std::size_t frame_bytes, wire::Tier tier) {
    return gather(frame_bytes, frame_bytes, tier);
}

Buffer* Publisher::begin_growing_frame() {
    return gather(wire::frame_bytes_max, wire::payload_bytes_max, wire::Tier::bulk);
}

// The quota is not asked again: a frame that it held up half way would never give any back.
Buffer* Publisher::grow_frame(Buffer& last) {
    TenantQuota& quota = use_->tenancy.account.published;
    last.next =
        quota.charge(quota.pool().allocate_chain(wire::payload_bytes_max, wire::payload_bytes_max));
    if (last.next) {
        job_.stop_waiting();
    } else {
        ingress_.memory_waiters_.add(job_);
    }
    return last.next.get();
}

Buffer* Publisher::gather(std::size_t frame_bytes, std::size_t first_bytes, wire::Tier tier) {
    Ingress::Tenancy& tenancy = use_->tenancy;
    TenantQuota& quota = tenancy.account.published;
    // Some room is always left for frames of one bundle, whatever large ones are on their way.
    const std::size_t limit =
        quota.pool().total_bytes() / 8 * (frame_bytes > wire::payload_bytes_max ? 4 : 5);
    if (tenancy.gathering_bytes + frame_bytes <= limit && quota.admits(first_bytes, tier)) {
        gathering_ =
            quota.charge(quota.pool().allocate_chain(first_bytes, wire::payload_bytes_max), tier);
    }
    if (!gathering_) {
        ingress_.memory_waiters_.add(job_);
        return nullptr;
    }
    job_.stop_waiting();
    gathering_bytes_ = frame_bytes;
    gathering_tier_ = tier;
    tenancy.gathering_bytes += frame_bytes;
    return gathering_.get();
}

bool Publisher::end_frame() {
    const std::uint16_t shard =
        wire::shard_of(wire::Frame(gathering_->data).key_hash(), ingress_.context_.settings.shards);
    const bool sent = use_->tenancy.batcher(shard, gathering_tier_).send_alone(gathering_);
    note_attempt(shard, gathering_tier_, sent);
    if (sent) {
        use_->tenancy.gathering_bytes -= std::exchange(gathering_bytes_, 0);
    }
    return sent;
}

void Publisher::abandon_frame() {
    gathering_ = nullptr;
    if (use_ != nullptr) {
        use_->tenancy.gathering_bytes -= std::exchange(gathering_bytes_, 0);
    }
}

bool Publisher::seal_unconfirmed(const Use& use) {
    for (std::uint16_t shard = 0; shard < ingress_.context_.settings.shards; ++shard) {
        Batcher& batcher = use.tenancy.batcher(shard, wire::Tier::bulk);
        if (use.unconfirmed.shards[shard] && !batcher.seal()) {
            batcher.publishers.add(job_);
            return false;
        }
    }
    return true;
}

bool Publisher::begin_flush() {
    if (!std::ranges::all_of(
            uses_, [this](const auto& entry) { return seal_unconfirmed(entry.second); })) {
        return false;
    }
    job_.stop_waiting();
    flush_ = Flush{0, {id_, FlushOutcome::confirmed}};
    for (auto& [tenant, use] : uses_) {
        use.covered = std::exchange(use.unconfirmed, {});
        flush_->answers_due += use.covered.shards.count();
    }
    if (flush_->answers_due > 0) {
        ingress_.flushing_.emplace(id_, this);
    }
    Context& context = ingress_.context_;
    for (const auto& [tenant, use] : uses_) {
        for (std::uint16_t shard = 0; shard < context.settings.shards; ++shard) {
            if (use.covered.shards[shard]) {
                context.mailbox.post(context.settings.owner_of(shard),
                                     message::Flush{{tenant, shard}, id_, use.covered.since});
            }
        }
    }
    return true;
}

bool Publisher::on_flushed(const message::Flushed& flushed) {
    if (flushed.outcome > flush_->result.outcome) {
        flush_->result = flushed;
    }
    if (--flush_->answers_due == 0) {
        job_.wake();
    }
    return flush_->answers_due == 0;
}

std::optional<message::Flushed> Publisher::take_flush_result() {
    if (!flush_ || flush_->answers_due > 0) {
        return std::nullopt;
    }
    const message::Flushed result = std::exchange(flush_, std::nullopt)->result;
    // Those frames are still held and may yet arrive, so the next flush asks about them again.
    if (result.outcome == FlushOutcome::unreachable) {
        for (auto& [tenant, use] : uses_) {
            use.unconfirmed.shards |= use.covered.shards;
            use.unconfirmed.since = std::min(use.unconfirmed.since, use.covered.since);
        }
    }
    return result;
}

void Publisher::close() {
    ingress_.flushing_.erase(id_);
    flush_.reset();
    abandon_frame();
    use_ = nullptr;
    uses_.clear();
    job_.stop_waiting();
}

} // namespace trunkline::dataplane
