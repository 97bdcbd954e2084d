#include "dataplane/deliver/subscription.hh"

#include "dataplane/deliver/subscriptions.hh"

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
    if (prefetch != nullptr) {
        prefetch->close();
    }
    context_.counters.frame_drops[FrameDrop::subscriber_gone].add(spool_ ? spool_->frames() : 0);
    spool_.reset();
    bulk_.discard_all();
    telemetry_.discard_all();
}

bool Subscription::is_in_the_way() const {
    return waits() && !subscriber.is_sealed_ && bulk_.is_in_the_way();
}

// One that is sealed takes no more frames and so holds nobody. It can still be closed as stalled.
void Subscription::review(bool has_no_room) {
    if (has_no_room && waits() && !is_full()) {
        full_since_ = context_.now;
        context_.counters.holds.add();
        subscriber.note_full(*this);
    } else if (is_full() && !(has_no_room || bulk_.is_in_the_way() ||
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
    if (spool_) {
        spool_->on_tick();
    }
    spill_excess();
    review(is_over() || bulk_.is_in_the_way());
    if (!spool_ || !spool_->needs_ticks()) {
        spooling.unlink();
    }
}

// The control core holds a full durable one's publishers anyway. It counts as full here so that a
// client that waits for itself is found.
bool Subscription::is_over() const {
    return bulk_.is_full() || (terms.is_durable() && spool_ && spool_->is_full());
}

bool Subscription::spill() {
    if (terms.is_durable() || subscriber.is_sealed_ || context_.store.is_failing()) {
        return false;
    }
    if (!spool_) {
        spool_.emplace(context_, *account_, *this, std::nullopt);
    }
    is_stalled_ = true;
    spill_excess();
    return !spool_->is_full();
}

// Once it reads again, the store takes half as much as it gives, so that it catches up.
void Subscription::spill_excess() {
    while (spool_ && !bulk_.empty() && spool_->has_room() &&
           (is_stalled_ || (spill_credit_ > 0 && bulk_.is_full()))) {
        const std::size_t before = bulk_.behind_bytes();
        bulk_.spill_oldest(*spool_);
        spill_credit_ -= is_stalled_ ? 0 : static_cast<std::int64_t>(before - bulk_.behind_bytes());
        if (bulk_.behind_bytes() == 0) {
            subscriber.note_room();
        }
    }
}

void Subscription::attach(storage::HolderId holder) {
    spool_.emplace(context_, *account_, *this, holder);
}

void Subscription::settle(std::uint64_t first, std::uint64_t last, wire::Outcome outcome,
                          Settlements* into, std::string_view cause) {
    if (terms.taking.settles()) {
        prefetch->settle(first, last, outcome, into != nullptr ? &into->queued : nullptr, cause);
    } else if (terms.is_durable() && spool_ && outcome != wire::Outcome::released) {
        into != nullptr ? into->durable.push_back(spool_->settlement_of(first, last))
                        : spool_->settle(first, last);
    }
}

void Subscription::note_seen(std::uint64_t frames) {
    if (terms.taking.settles()) {
        prefetch->note_seen(frames);
    } else if (terms.is_durable() && spool_) {
        spool_->note_seen(frames);
    }
}

void Subscription::note_news() {
    subscriber.note_news(*this);
}

void Subscription::want_ticks() {
    if (!spooling.is_linked()) {
        subscriber.subscriptions_.spooling_.push_back(*this);
    }
}

void Subscription::on_spool_news() {
    spill_excess();
    if (spool_->needs_ticks()) {
        want_ticks();
    }
    subscriber.note_news(*this);
}

std::optional<Delivery::Item> Subscription::pop_spool() {
    if (terms.is_durable() && (subscriber.is_sealed_ || !is_confirmed_)) {
        return std::nullopt;
    }
    std::optional<Delivery::Item> item = spool_->pop(allowance());
    if (const auto* frames = item ? std::get_if<Delivery::Frames>(&*item) : nullptr) {
        const auto most = static_cast<std::int64_t>(context_.settings.subscriber_buffer_bytes);
        spill_credit_ =
            std::min(spill_credit_ + static_cast<std::int64_t>(frames->bytes / 2), most);
        is_stalled_ = false;
        spill_excess();
    }
    if (spool_->is_drained() && (!is_stalled_ || allowance() > 0)) {
        spool_.reset();
        is_stalled_ = false;
    }
    return item;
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
    spill_excess();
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
    if (answer_due_ == Answer::refused) {
        return;
    }
    answer_text_ = unconfirmed.substr(0, wire::request_bytes_max);
    answer_due_ = Answer::confirmed;
    subscriber.note_news(*this);
}

void Subscription::refuse(std::string_view reason) {
    confirm(reason);
    answer_due_ = Answer::refused;
    spool_.reset(); // Another reader may follow at once.
}

std::optional<Delivery::Item> Subscription::pop_bulk() {
    if (telemetry_.batches_out() < telemetry_before_gap_ && bulk_.has_gap_next()) {
        return std::nullopt;
    }
    std::optional<Delivery::Item> item = spool_ ? pop_spool() : std::nullopt;
    if (!item && !spool_) {
        item = bulk_.pop(allowance());
    }
    if (is_full()) {
        review(is_over());
    }
    if (bulk_.behind_bytes() == 0) {
        subscriber.note_room();
    }
    telemetry_in_a_row_ = 0;
    return item;
}

std::optional<Delivery::Item> Subscription::pop_prefetch() {
    std::optional<Delivery::Item> item = prefetch->pop();
    if (item && spool_ && std::holds_alternative<Delivery::Frames>(*item)) {
        spool_->note_others(1);
    }
    return item;
}

std::optional<Delivery::Item> Subscription::pop_live() {
    std::optional<Delivery::Item> item =
        telemetry_in_a_row_ >= telemetry_per_bulk ? pop_bulk() : std::nullopt;
    if (!item && (!terms.is_durable() || spool_)) {
        ++telemetry_in_a_row_;
        item = telemetry_.pop(allowance());
        if (const auto* frames = item ? std::get_if<Delivery::Frames>(&*item) : nullptr;
            frames != nullptr && spool_) {
            spool_->note_others(frames->count);
        }
    }
    return item ? std::move(item) : pop_bulk();
}

std::optional<Delivery> Subscription::pop() {
    std::optional<Delivery::Item> item;
    if (const Answer answer = std::exchange(answer_due_, Answer::none); answer == Answer::refused) {
        item = Delivery::Refused{{answer_text_}};
    } else if (answer == Answer::confirmed) {
        item = Delivery::Confirmed{answer_text_};
        is_confirmed_ = true;
        if (prefetch != nullptr && !terms.taking.settles()) {
            prefetch->poll_owners();
        }
    } else if (prefetch != nullptr && is_confirmed_) {
        item = pop_prefetch();
    }
    // Retained frames are older than any live one.
    if (!item && (prefetch == nullptr || prefetch->has_given_all())) {
        item = pop_live();
    }
    return item ? std::optional(Delivery{terms.key.id, std::move(*item)}) : std::nullopt;
}

} // namespace trunkline::dataplane
