#pragma once

#include "dataplane/deliver/subscription.hh"

namespace trunkline::dataplane {

class Subscriptions;

/// One client's subscriptions. It wakes the client's job when they have something, and the job
/// calls next(), which serves them in turn.
class Subscriber {
public:
    Subscriber(Subscriptions& subscriptions, TaskId id, Job& job, Access access = {});

    /// Returns why not, or nothing. The verdict comes later, as Delivery::Confirmed or Refused.
    std::string_view subscribe(std::uint32_t id, const wire::Terms& terms,
                               wire::WhenBehind when_behind, bool wants_adverts = false);
    void unsubscribe(std::uint32_t id);

    std::optional<Delivery> next();

    /// Lets next() give a subscription only so many frames in its whole life.
    void limit(std::uint32_t id, std::uint64_t frames);
    /// Raises the limits that hold publishers back, for when acknowledgements cannot be heard.
    void overdraw();

    /// Tells it how much the client has taken, and asks whether that is too little for one that
    /// slows others.
    void note_read(std::size_t bytes) { read_bytes_ += bytes; }
    /// `holds_frames` says that the client has yet to take some that next() gave.
    bool has_stalled(bool holds_frames);

    /// True if the tenant whose frames it took last holds too much memory.
    bool is_short_of_memory() const;

    /// Its subscriptions take no more frames, and keep those that they have.
    void seal() { is_sealed_ = true; }
    bool is_behind() const;

    /// On the worker, when the client goes.
    void close();

private:
    friend class Subscription;
    friend class Subscriptions;

    void remove(Subscription& subscription);
    void note_news(Subscription& subscription);
    void note_slowing(Job* inbox);
    void note_room() { slowed_.wake_all(); }

    Subscriptions& subscriptions_;
    TaskId id_;
    Job& job_;
    Access access_;
    TenantId last_frames_tenant_ = 0; // A superuser reads those of any.
    IntrusiveList<Subscription, &Subscription::has_news> with_news_;
    IntrusiveList<Subscription, &Subscription::has_news> paused_; // At their limits.
    WaitList slowed_;
    std::optional<Time> slowing_since_;
    std::size_t read_bytes_ = 0; // Since then.
    bool is_sealed_ = false;
};

} // namespace trunkline::dataplane
