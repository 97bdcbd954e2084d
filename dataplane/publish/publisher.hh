#pragma once

#include "dataplane/publish/batcher.hh"

#include <bitset>
#include <list>

namespace trunkline::dataplane {

struct FrameCopy;

/// Publishes one client's frames, which its protocol must have validated. Call enter(), and then
/// append() for a small frame, or begin_frame() and end_frame() for any. A call that fails for want
/// of room wakes the client's job when it is worth trying again.
class Publisher {
public:
    Publisher(Ingress& ingress, TaskId id, Job& job)
        : ingress_(ingress), id_(id), job_(job), uses_(ingress.context_.memory.nodes()) {}

    /// Says whose topics the next frames are for. False if it has published to too many.
    bool enter(TenantId tenant);

    /// Says whether the client's last turn was cut short. Its small batches then wait a few polls.
    void note_backlog(bool has_backlog) { has_backlog_ = has_backlog; }

    /// Room for a frame of at most wire::payload_bytes_max, to be filled before the job returns.
    MutableBytes append(std::int32_t route_hash, std::size_t frame_bytes,
                        wire::Tier tier = wire::Tier::bulk) {
        const std::uint16_t shard = wire::shard_of(route_hash, ingress_.context_.settings.shards);
        const MutableBytes room =
            batcher(shard, tier).extend(frame_bytes, has_backlog_ && tier != wire::Tier::telemetry);
        if (!room.empty()) {
            note_published(shard, tier);
        }
        return room;
    }

    /// Buffers for one frame of any size, to be filled at leisure; or null. The whole frame is
    /// gathered before it enters a flow, so that a slow client holds up no other.
    Buffer* begin_frame(std::size_t frame_bytes, wire::Tier tier = wire::Tier::bulk);
    /// For a frame of unknown size: one buffer, and then one more behind `last`; or null.
    Buffer* begin_growing_frame(wire::Tier tier);
    Buffer* grow_frame(Buffer& last);
    bool end_frame();
    void abandon_frame();
    /// In place of end_frame(): the caller gets the buffers.
    BufferRef take_frame();
    /// A copy, for a topic or a queue. If it fails, call it again with the same.
    bool publish(const FrameCopy& frame);

    /// Asks that all frames but telemetry published so far be confirmed. One flush at a time.
    bool begin_flush(wire::FlushLevel level = wire::FlushLevel::delivered);
    bool is_flushing() const { return flush_.has_value(); }
    std::optional<message::Flushed> take_flush_result();

    /// Tells the subscribers of a topic that frames from outside the mesh may have been missed.
    void note_missed(std::string_view topic, std::int32_t route_hash);

    /// Of the full subscriptions that it waits for. See break_cycles().
    HoldDepth hold_depth() const;
    void let_pass_holds(bool passes, bool passes_queues);
    bool passes_holds() const { return passes_holds_; }

    /// On the worker, when the client goes. What it has published still goes on.
    void close();

private:
    friend class Ingress;

    static constexpr std::size_t tiers = 3;

    struct Unconfirmed {
        std::bitset<tiers * wire::shards_max> places;
        Time since = never;
    };
    /// What the client has published to one tenant's topics. Only a superuser has several.
    struct Use {
        Use(Context& context, TenantId tenant_id);

        const TenantId tenant;
        const AccountUse account;
        std::pmr::list<Batcher> batchers;
        std::pmr::vector<Batcher*> by_shard; // By place_of(). Null until it is used.
        Unconfirmed unconfirmed;
        Unconfirmed covered; // By the flush in progress.
    };
    struct Flush {
        std::size_t answers_due;
        message::Flushed result;
    };

    static std::size_t place_of(std::uint16_t shard, wire::Tier tier) {
        return tiers * shard + static_cast<std::size_t>(tier) -
               static_cast<std::size_t>(wire::Tier::telemetry);
    }
    Batcher& batcher(std::uint16_t shard, wire::Tier tier) {
        Batcher* const known = use_->by_shard[place_of(shard, tier)];
        return known != nullptr ? *known : add_batcher(shard, tier);
    }
    void note_published(std::uint16_t shard, wire::Tier tier) {
        if (tier != wire::Tier::telemetry) {
            use_->unconfirmed.places[place_of(shard, tier)] = true;
            use_->unconfirmed.since = std::min(use_->unconfirmed.since, ingress_.context_.now);
        }
    }

    Batcher& add_batcher(std::uint16_t shard, wire::Tier tier);
    Batcher& batcher_of(wire::FlowLabel label) const;
    bool may_gather(std::size_t more_bytes, std::size_t frame_bytes) const;
    void count_gathered(std::size_t bytes);
    bool seal_unconfirmed(const Use& use) const;
    bool has_open_batch() const;
    void on_dispatched(const message::Dispatched& dispatched);
    void on_flushed(const message::Flushed& flushed);

    Ingress& ingress_;
    TaskId id_;
    Job& job_;
    std::pmr::map<TenantId, Use> uses_;
    Use* use_ = nullptr;
    bool has_backlog_ = false;
    bool passes_holds_ = false;
    bool awaits_dispatch_ = false;
    BufferRef gathering_;
    std::size_t gathering_bytes_ = 0;
    wire::Tier gathering_tier_ = wire::Tier::bulk;
    std::optional<Flush> flush_;
};

} // namespace trunkline::dataplane
