#pragma once

#include "dataplane/deliver/delivery_queue.hh"

namespace trunkline::dataplane {

class Subscriber;

/// One subscription: its terms, and a queue for each tier, so that telemetry neither waits behind
/// bulk nor holds anyone back.
class Subscription {
public:
    Subscription(Context& context, Subscriber& owner, const notice::Subscribed& subscribed,
                 SubscriptionQuota::Charge quota_charge);

    std::string_view topic() const { return terms.topic.view(); }
    wire::Scope scope() const { return scope_; }
    bool has_filter() const { return terms.filter != nullptr; }
    bool is_concerned_by(const Gap& gap) const;

    /// True if it chose to wait and is too far behind for more bulk frames.
    bool holds_back();
    bool is_short_of_memory() const { return accounts_.is_short(account_); }
    bool is_slowing() const { return is_slowing_ && bulk_.is_full(); }
    std::size_t behind_bytes() const { return bulk_.behind_bytes() + telemetry_.behind_bytes(); }

    /// Takes the frames in `picks`.
    void push(wire::Tier tier, const Batch& batch);
    void push(wire::Tier tier, const Gap& gap);
    void confirm(std::string_view unconfirmed);
    void refuse(std::string_view reason);
    std::optional<Delivery> pop();

    /// Gives up what it may of what it is no longer allowed to hold.
    void shed_excess();
    void close();

    Subscriber& subscriber;
    const notice::Subscribed terms;
    const SubscriptionQuota::Charge charge;
    ListHook has_news;

    // For a client that acknowledges: it is handed frames while `handed` is below `limit`.
    std::uint64_t limit = UINT64_MAX;
    std::uint64_t handed = 0;
    bool is_paused = false;
    Time paused_since = never; // With no frame handed since.

    // For the batch that is being matched.
    std::uint64_t last_search = 0;
    Picks picks;

private:
    enum class Answer : std::uint8_t { none, confirmed, refused };

    DeliveryQueue& queue_of(wire::Tier tier) {
        return tier == wire::Tier::telemetry ? telemetry_ : bulk_;
    }
    std::uint64_t allowance() const { return limit - std::min(handed, limit); }
    std::optional<Delivery::Item> pop_bulk();

    const Accounts& accounts_;
    Account& account_;
    wire::Scope scope_;
    std::uint64_t topic_bits_;
    DeliveryQueue bulk_;
    DeliveryQueue telemetry_;
    unsigned telemetry_in_a_row_ = 0;
    bool is_slowing_ = false;
    Answer answer_due_ = Answer::none;
    std::pmr::string answer_text_;
};

} // namespace trunkline::dataplane
