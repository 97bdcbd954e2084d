#pragma once

#include "dataplane/queue/prefetch.hh"
#include "dataplane/spool/subscription_spool.hh"

namespace trunkline::dataplane {

class Subscriber;

/// One subscription: its terms, and a queue for each tier, so that telemetry neither waits behind
/// bulk nor holds anyone back. One that waits tells the control core when it is full, and then
/// still takes the frames that are on their way. A durable one gets its bulk from the store,
/// and a queue's consumer all its frames from its Prefetch.
class Subscription {
public:
    Subscription(Context& context, Subscriber& owner, const notice::Subscribed& subscribed,
                 SubscriptionQuota::Charge quota_charge, std::uint64_t own_digest);

    std::string_view topic() const { return terms.topic.view(); }

    bool has_filter() const { return terms.selector_bytes + terms.pattern_bytes > 0; }
    bool takes(const Provenance& provenance, wire::Tier tier) const {
        return !wire::is_queue(wire::kind_of(topic())) &&
               (terms.purpose == notice::Purpose::plain ||
                (terms.is_durable() && tier == wire::Tier::telemetry)) &&
               scope_ >= provenance.scope_min && provenance.table_serial >= since.table_serial &&
               provenance.interests_version >= since.interests_version;
    }

    /// True while it holds its publishers back.
    bool is_full() const { return full_since_ != never; }
    /// True if it chose to wait, and its tenant has no room for more bulk frames for it.
    bool is_in_the_way() const;
    /// For each tick while it is in the list of the full, or its tenant is short of memory.
    void on_tick();
    std::size_t behind_bytes() const {
        return bulk_.behind_bytes() + telemetry_.behind_bytes() + (spool_ ? spool_->bytes() : 0);
    }

    /// Its client has stopped reading, so its frames go to the store until it reads again. False if
    /// that has no room for them.
    bool spill();
    void attach(storage::HolderId holder);
    /// With `into`, the settlement goes there and does not take effect.
    void settle(std::uint64_t first, std::uint64_t last, wire::Outcome outcome, Settlements* into,
                std::string_view cause = {});
    bool may_settle() const { return !spool_ || !spool_->is_congested(); }
    /// Its client has passed only so many frames to its program.
    void note_seen(std::uint64_t frames);
    std::uint64_t allowance() const { return limit - std::min(handed, limit); }

    // For its spool and its prefetch.
    void note_news();
    void on_spool_news();
    void want_ticks();

    /// Takes the frames in `picks`.
    void push(wire::Tier tier, const Batch& batch);
    void push(wire::Tier tier, const Gap& gap);
    /// For a gap that has no tier. It comes behind the frames of both.
    void push(const Gap& gap);
    void confirm(std::string_view unconfirmed);
    void refuse(std::string_view reason);
    std::optional<Delivery> pop();

    void close();

    Subscriber& subscriber;
    const notice::Subscribed terms;
    const SubscriptionQuota::Charge charge;
    const std::uint64_t digest; // As Interest::digest().
    Provenance since{.table_serial = UINT64_MAX};

    ListHook has_news;
    // From when it becomes full until the control core has been told that it has room.
    ListHook full_on_worker;
    ListHook full_for_client;
    ListHook spooling; // While its spool needs ticks.

    // For a client that acknowledges: it is handed frames while `handed` is below `limit`.
    std::uint64_t limit = UINT64_MAX;
    std::uint64_t handed = 0;
    bool is_paused = false;
    Duration neglected_for{}; // While it was full and paused, with no frame handed since.

    Prefetch* prefetch = nullptr; // Of one that takes queued or retained frames.
    Picks picks;                  // Of the batch that is being matched.

private:
    enum class Answer : std::uint8_t { none, confirmed, refused };

    DeliveryQueue& queue_of(wire::Tier tier) {
        return tier == wire::Tier::telemetry ? telemetry_ : bulk_;
    }
    bool waits() const { return terms.when_behind == wire::WhenBehind::wait; }
    void shed_excess();
    void review(bool has_no_room);
    bool is_over() const;
    void spill_excess();
    std::optional<Delivery::Item> pop_prefetch();
    std::optional<Delivery::Item> pop_live();
    std::optional<Delivery::Item> pop_spool();
    std::optional<Delivery::Item> pop_bulk();

    Context& context_;
    const AccountUse account_;
    wire::Scope scope_;
    DeliveryQueue bulk_;
    DeliveryQueue telemetry_;
    std::optional<SubscriptionSpool> spool_;
    bool is_confirmed_ = false;
    bool is_stalled_ = false;
    std::int64_t spill_credit_ = 0;
    unsigned telemetry_in_a_row_ = 0;
    std::uint64_t telemetry_before_gap_ = 0;
    Time full_since_ = never;
    HoldDepth told_depth_ = 0;
    Answer answer_due_ = Answer::none;
    std::pmr::string answer_text_;
};

} // namespace trunkline::dataplane
