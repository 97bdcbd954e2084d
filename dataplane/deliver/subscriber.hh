#pragma once

#include "dataplane/deliver/subscription.hh"
#include <optional>

namespace trunkline::dataplane {

class Subscriptions;

/// One client's subscriptions. It wakes the client's job when they have something, and the job
/// calls next(), which serves them in turn.
class Subscriber {
public:
    Subscriber(Subscriptions& subscriptions, TaskId id, Job& job, Access access = {});

    /// Returns why not, or nothing. The verdict comes later, as Delivery::Confirmed or Refused.
    std::string_view subscribe(std::uint32_t id, const wire::Terms& terms,
                               wire::WhenBehind when_behind, bool wants_adverts = false,
                               notice::Purpose if_named = notice::Purpose::durable);
    /// Keeps a temporary destination in being. It is answered, and ended, as a subscription is.
    std::string_view make_temporary(std::uint32_t id, std::string_view name);
    /// For a purpose that is no subscription. It is answered, and ended, as one is. A client id
    /// passes to a connection that comes with its holder's `token`.
    std::string_view request(std::uint32_t id, notice::Purpose purpose, std::string_view name,
                             std::string_view token = {});
    void unsubscribe(std::uint32_t id);
    /// Refuses the subscriptions that the new rights do not allow. The caller keeps the old ones
    /// alive, since a worker frees nothing.
    void set_rights(const std::shared_ptr<const Rights>& rights);

    std::optional<Delivery> next();

    /// The client of a queue or of a durable subscription is done with these frames, counted
    /// from 1. The `cause` of a rejection goes to the dead-letter queue.
    void settle(std::uint32_t id, std::uint64_t first, std::uint64_t last,
                wire::Outcome outcome = wire::Outcome::done, std::string_view cause = {});
    /// The same for a commit, which makes it take effect.
    void collect(std::uint32_t id, std::uint64_t first, std::uint64_t last, wire::Outcome outcome,
                 Settlements& into);
    bool has(std::uint32_t id) const { return find(id) != nullptr; }
    bool has_unsettled() const;
    /// True if a queue has a frame for that consumer, which may be on its way.
    bool expects_frames(std::uint32_t id) const;
    /// False while the store is far behind with those. The client's job is woken later.
    bool may_settle(std::uint32_t id) const;

    /// Before unsubscribe(): the later frames never reached a program, and so are no redeliveries.
    void note_seen(std::uint32_t id, std::uint64_t frames);

    /// Lets next() give a subscription only so many frames in its whole life.
    void limit(std::uint32_t id, std::uint64_t frames);
    /// Raises the limits that hold publishers back, for when acknowledgements cannot be heard.
    void overdraw();

    /// Tells it how much the client has taken.
    void note_read(std::size_t bytes);
    /// For each tick while it holds publishers or frames: true if it has long read nothing, others
    /// suffer, and the store cannot take its frames. `holds_frames` says that the client has yet to
    /// take some that next() gave. `hidden_frames` is how many it can work through with no sign of
    /// that.
    bool has_stalled(bool holds_frames, std::uint64_t hidden_frames);
    bool holds_publishers() const { return !full_.empty(); }
    /// Of what its client waits for as a publisher. See break_cycles().
    void note_held(HoldDepth depth) { held_depth_ = depth; }
    bool is_in_cycle() const { return held_depth_ == cycle_depth; }
    /// Of the frames that it took last.
    std::size_t mean_frame_bytes() const { return mean_frame_bytes_; }

    /// True if the tenant whose frames it took last holds too much memory.
    bool is_short_of_memory() const;

    /// Its subscriptions take no more frames, and keep those that they have.
    void seal() { is_sealed_ = true; }
    bool is_sealed() const { return is_sealed_; }
    bool is_behind() const;

    /// On the worker, when the client goes.
    void close();

private:
    friend class Inbox;
    friend class Subscription;
    friend class Subscriptions;

    Subscription* find(std::uint32_t id) const;
    bool may_subscribe(TenantId tenant, std::string_view name) const;
    std::string_view refuse_by_rule(std::string_view name) const;
    void review_right_to(Subscription& subscription);
    void remove(Subscription& subscription);
    void note_news(Subscription& subscription);
    void note_full(Subscription& subscription);
    void note_room() { slowed_.release_all(); }
    HoldDepth hold_depth() const { return std::min<HoldDepth>(held_depth_ + 1, cycle_depth); }
    /// A client that is stuck in a write because of somebody else's subscription cannot read.
    /// That is no excuse once it stops its tenant's flows: what it waits for may be in one of them.
    bool is_excused() const { return held_depth_ > 0 && !is_in_cycle() && slowed_.empty(); }

    Subscriptions& subscriptions_;
    TaskId id_;
    Job& job_;
    Access access_;
    TenantId last_frames_tenant_ = 0; // A superuser reads those of any.
    IntrusiveList<Subscription, &Subscription::has_news> with_news_;
    IntrusiveList<Subscription, &Subscription::has_news> paused_; // At their limits.
    IntrusiveList<Subscription, &Subscription::full_for_client> full_;
    WaitList slowed_; // Inboxes of a tenant whose memory is exhausted.
    HoldDepth held_depth_ = 0;
    std::size_t mean_frame_bytes_ = 1;

    Time reviewed_at_{};
    std::optional<Duration> stalled_for_; // Since the first tick that found it stalled.
    std::size_t read_bytes_ = 0;          // In that time.
    bool is_sealed_ = false;
};

} // namespace trunkline::dataplane
