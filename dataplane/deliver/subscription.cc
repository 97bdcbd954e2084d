#include "dataplane/deliver/subscription.hh"

#include "dataplane/deliver/subscriber.hh"

namespace trunkline::dataplane {

Subscription::Subscription(Context& context, Subscriber& owner,
                           const notice::Subscribed& subscribed,
                           SubscriptionQuota::Charge quota_charge)
    : subscriber(owner), terms(subscribed), charge(quota_charge), picks(context.memory.nodes()),
      accounts_(context.accounts), account_(context.accounts[terms.tenant]),
      scope_(wire::scope_of(topic())), topic_bits_(wire::topic_bits(topic())),
      bulk_(context, account_), telemetry_(context, account_),
      answer_text_(context.memory.nodes()) {
    ++account_.users;
}

void Subscription::close() {
    bulk_.discard_all();
    telemetry_.discard_all();
    --account_.users;
}

bool Subscription::is_concerned_by(const Gap& gap) const {
    return scope_ != wire::Scope::gateway && (gap.topics & topic_bits_) == topic_bits_ &&
           (gap.concerns_waiters || terms.when_behind == wire::WhenBehind::drop);
}

bool Subscription::holds_back() {
    const bool holds = terms.when_behind == wire::WhenBehind::wait && bulk_.is_full();
    is_slowing_ |= holds; // Only reading clears it, since that is what wakes those who wait.
    return holds;
}

void Subscription::shed_excess() {
    telemetry_.shed_oldest();
    if (terms.when_behind == wire::WhenBehind::drop) {
        bulk_.shed_oldest();
    }
}

void Subscription::push(wire::Tier tier, const Batch& batch) {
    shed_excess();
    queue_of(tier).push(batch, std::move(picks));
    subscriber.note_news(*this);
}

void Subscription::push(wire::Tier tier, const Gap& gap) {
    queue_of(tier).push(gap);
    subscriber.note_news(*this);
}

void Subscription::confirm(std::string_view unconfirmed) {
    answer_text_ = unconfirmed.substr(0, wire::request_bytes_max);
    answer_due_ = Answer::confirmed;
    subscriber.note_news(*this);
}

void Subscription::refuse(std::string_view reason) {
    confirm(reason);
    answer_due_ = Answer::refused;
}

std::optional<Delivery::Item> Subscription::pop_bulk() {
    const std::size_t behind = bulk_.behind_bytes();
    std::optional<Delivery::Item> item = bulk_.pop(allowance());
    if (bulk_.behind_bytes() < behind && std::exchange(is_slowing_, false)) {
        subscriber.note_room();
    }
    telemetry_in_a_row_ = 0;
    return item;
}

std::optional<Delivery> Subscription::pop() {
    std::optional<Delivery::Item> item;
    if (const Answer answer = std::exchange(answer_due_, Answer::none); answer == Answer::refused) {
        item = Delivery::Refused{{answer_text_}};
    } else if (answer == Answer::confirmed) {
        item = Delivery::Confirmed{answer_text_};
    } else if (telemetry_in_a_row_ >= telemetry_per_bulk) {
        item = pop_bulk();
    }
    if (!item) {
        ++telemetry_in_a_row_;
        item = telemetry_.pop(allowance());
    }
    if (!item) {
        item = pop_bulk();
    }
    return item ? std::optional(Delivery{terms.key.id, std::move(*item)}) : std::nullopt;
}

} // namespace trunkline::dataplane
