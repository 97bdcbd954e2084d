#include "dataplane/deliver/subscription.hh"

#include "dataplane/deliver/subscriber.hh"

namespace trunkline::dataplane {
namespace {

/// A full subscription has room again when it has read half of what it may be behind, so that a
/// fast one causes few changes in the mesh. A slow one would take minutes, and need wait only this.
constexpr Duration hold_time_min = std::chrono::milliseconds(100);

} // namespace

Subscription::Subscription(Context& context, Subscriber& owner,
                           const notice::Subscribed& subscribed,
                           SubscriptionQuota::Charge quota_charge, std::uint64_t own_digest)
    : subscriber(owner), terms(subscribed), charge(quota_charge), digest(own_digest),
      picks(context.memory.nodes()), context_(context), account_(context.accounts[terms.tenant]),
      scope_(wire::scope_of(topic())), bulk_(context, *account_), telemetry_(context, *account_),
      answer_text_(context.memory.nodes()) {}

void Subscription::close() {
    bulk_.discard_all();
    telemetry_.discard_all();
}

bool Subscription::is_in_the_way() const {
    return waits() && !subscriber.is_sealed_ && bulk_.is_in_the_way();
}

// One that is sealed takes no more frames and so holds nobody. It can still be closed as stalled.
void Subscription::review(bool is_over) {
    if (is_over && waits() && !is_full()) {
        full_since_ = context_.now;
        context_.counters.holds.add();
        subscriber.note_full(*this);
    } else if (is_full() && !(is_over || bulk_.is_in_the_way() ||
                              (bulk_.is_full(2) && context_.now - full_since_ < hold_time_min))) {
        full_since_ = never;
    }
    const HoldDepth depth = is_full() && !subscriber.is_sealed_ ? subscriber.hold_depth() : 0;
    if (depth != told_depth_ && !context_.control.is_congested()) {
        told_depth_ = depth;
        context_.control.notify(notice::Filled{terms.key, depth});
    }
    if (!is_full() && told_depth_ == 0) {
        full_on_worker.unlink();
        full_for_client.unlink();
    }
}

// With its memory full a tenant may get no batch, so this cannot be left until it does.
void Subscription::on_tick() {
    shed_excess();
    review(bulk_.is_full() || bulk_.is_in_the_way());
}

void Subscription::shed_excess() {
    telemetry_.shed_oldest();
    if (!waits()) {
        bulk_.shed_oldest();
    }
}

void Subscription::push(wire::Tier tier, const Batch& batch) {
    shed_excess();
    queue_of(tier).push(batch, std::move(picks));
    picks.clear();
    if (!is_full() && bulk_.is_full()) {
        review(true);
    }
    subscriber.note_news(*this);
}

void Subscription::push(wire::Tier tier, const Gap& gap) {
    queue_of(tier).push(gap);
    subscriber.note_news(*this);
}

void Subscription::push(const Gap& gap) {
    telemetry_before_gap_ = telemetry_.batches_in();
    push(wire::Tier::bulk, gap);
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
    if (telemetry_.batches_out() < telemetry_before_gap_ && bulk_.has_gap_next()) {
        return std::nullopt;
    }
    std::optional<Delivery::Item> item = bulk_.pop(allowance());
    if (is_full()) {
        review(bulk_.is_full());
    }
    if (bulk_.behind_bytes() == 0) {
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
