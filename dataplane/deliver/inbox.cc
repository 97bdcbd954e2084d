#include "dataplane/deliver/subscriptions.hh"

namespace trunkline::dataplane {
namespace {

constexpr Work work_per_look = 20;
/// Queueing a batch for a subscription, and later a turn of its client to write it.
constexpr Work work_per_push = 150;
constexpr Work work_per_write = 8000;

} // namespace

Inbox::Inbox(Subscriptions& subscriptions, wire::FlowLabel label)
    : Job(subscriptions.context_.scheduler), subscriptions_(subscriptions),
      context_(subscriptions.context_), label_(label), account_(context_.accounts[label.tenant]),
      entries_(context_.memory.nodes()), matcher_(context_.worker, context_.memory.nodes()) {}

void Inbox::push(std::optional<unsigned> from, message::Deliver&& deliver) {
    constexpr std::size_t entries_max_for_adverts = 1024;
    if (!from && entries_.size() >= entries_max_for_adverts) {
        context_.counters.frame_drops[FrameDrop::congested].add();
        return;
    }
    entries_.push_back({from, std::move(deliver)});
    wake();
}

void Inbox::run() {
    account_->matching.spend(*this, [this](Budget& budget) {
        for (; !entries_.empty() && !budget.is_spent(); entries_.pop_front()) {
            const Entry& entry = entries_.front();
            if (const auto* missing = std::get_if<Missing>(&entry.deliver.item)) {
                missing->for_each_gap(
                    [&](std::uint64_t whom, const Gap& gap) { tell(whom, gap, budget); });
            } else if (!deliver(std::get<Batch>(entry.deliver.item), budget)) {
                return;
            }
            if (entry.from) {
                context_.mailbox.post(*entry.from, message::Delivered{label_});
            }
        }
    });
}

bool Inbox::deliver(const Batch& batch, Budget& budget) {
    if (!has_begun_ && must_wait(batch, budget)) {
        return false;
    }
    const bool is_done = match_plain(batch, budget) && match_filtered(batch, budget);
    hand_over(batch, has_begun_ || !is_done);
    has_begun_ = !is_done;
    plain_offset_ = is_done ? 0 : plain_offset_;
    return is_done;
}

// A full subscription takes what was on its way before its publishers were held. Only when that has
// used up the tenant's memory does the tenant's flow wait.
bool Inbox::must_wait(const Batch& batch, Budget& budget) {
    if (label_.tier == wire::Tier::telemetry || !context_.accounts.is_exhausted(*account_)) {
        return false;
    }
    for (Batch::Span span = batch.span_at(0); span.frames > 0; span = batch.span_at(span.end())) {
        budget.spend(interests().find_all(label_.tenant, span.topic, topics_));
        for (const InterestSet::Topic* topic : topics_) {
            for (const auto& [key, subscription] :
                 subscriptions_.known_by(label_.tenant, topic->digest)) {
                if (budget.spend(work_per_look); budget.left < -work_per_turn) {
                    return false;
                }
                if (subscription->is_in_the_way()) {
                    subscription->subscriber.slowed_.add(*this);
                    return true;
                }
            }
        }
    }
    return false;
}

bool Inbox::match_plain(const Batch& batch, Budget& budget) {
    const wire::Scope scope_min = entries_.front().deliver.provenance.scope_min;
    for (Batch::Span span = batch.span_at(plain_offset_); span.frames > 0;
         span = batch.span_at(plain_offset_ = span.end())) {
        budget.spend(interests().find_all(label_.tenant, span.topic, topics_));
        for (const InterestSet::Topic* topic : topics_) {
            if (topic->digest < plain_topic_ || wire::scope_of(span.topic) < scope_min) {
                continue;
            }
            plain_number_ =
                std::exchange(plain_topic_, topic->digest) == topic->digest ? plain_number_ : 0;
            if (!match_plain(topic->name, batch, span, budget)) {
                return false;
            }
        }
        plain_topic_ = plain_number_ = 0;
    }
    return true;
}

bool Inbox::match_plain(std::string_view name, const Batch& batch, Stretch span, Budget& budget) {
    const auto& plain = subscriptions_.plain_;
    for (auto next = plain.lower_bound({label_.tenant, name, plain_number_});
         next != plain.end() && next->second->terms.tenant == label_.tenant &&
         next->second->topic() == name;
         ++next) {
        Subscription& subscription = *next->second;
        if (budget.is_spent()) {
            plain_number_ = subscription.terms.number;
            return false;
        }
        if (subscription.terms.shard.takes_all()) {
            pick(subscription, span, budget);
            continue;
        }
        budget.spend(work_per_look * span.frames / 4);
        for (std::uint32_t offset = span.offset; offset < span.end();) {
            const wire::Frame frame = batch.frame_at(offset);
            const Stretch one{offset, static_cast<std::uint32_t>(frame.size()), 1};
            if (subscription.terms.shard.takes(frame)) {
                pick(subscription, one, budget);
            }
            offset = one.end();
        }
    }
    return true;
}

bool Inbox::match_filtered(const Batch& batch, Budget& budget) {
    const auto& by_number = subscriptions_.by_number_;
    // The table can name a subscription that has just ended.
    const auto on_match = [&](const auto&, const auto&, const Matcher::Match* match,
                              Stretch frames) {
        if (const auto found = by_number.find(match->id); found != by_number.end()) {
            pick(*found->second, frames, budget);
        }
        return true;
    };
    if (by_number.size() == subscriptions_.plain_.size()) {
        matcher_.reset();
        return true;
    }
    matcher_.heed({.scope_min = entries_.front().deliver.provenance.scope_min});
    return matcher_.match(interests(), label_.tenant, batch, Matcher::Depth::filters, budget,
                          on_match);
}

void Inbox::pick(Subscription& subscription, Stretch frames, Budget& budget) {
    const Entry& entry = entries_.front();
    budget.spend(work_per_look);
    if (!subscription.takes(entry.deliver.provenance, label_.tier) ||
        (!entry.from && !subscription.terms.wants_adverts)) {
        return;
    }
    if (subscription.picks.empty()) {
        subscriptions_.matches_.push_back(&subscription);
        budget.spend(work_per_push);
    }
    if (frames.frames < std::get<Batch>(entry.deliver.item).frames) {
        budget.spend(frames.bytes / 16); // The subscription may copy them.
    }
    subscription.picks.pick(frames);
}

// The clients of a wide fan-out take their turns behind everyone who has only a little to do.
void Inbox::hand_over(const Batch& batch, bool is_part) {
    constexpr std::size_t few = 16;
    OwnLinesVector<Subscription*>& matches = subscriptions_.matches_;
    const bool is_wide =
        matches.size() > few &&
        (is_part || std::ssize(matches) * (work_per_write + batch.bytes() / 4) > work_per_turn);
    for (Subscription* subscription : matches) {
        if (subscription->subscriber.is_sealed_) {
            context_.counters.frame_drops[FrameDrop::subscriber_gone].add(
                subscription->picks.frames());
            subscription->picks.clear();
            continue;
        }
        const bool had_news = subscription->has_news.is_linked() && !subscription->is_paused;
        subscription->push(label_.tier, batch);
        if (is_wide && !had_news) {
            subscription->subscriber.job_.defer();
        }
    }
    matches.clear();
}

void Inbox::tell(std::uint64_t whom, const Gap& gap, Budget& budget) {
    for (const auto& [key, subscription] : subscriptions_.known_by(label_.tenant, whom)) {
        budget.spend(work_per_push);
        if (subscription->takes(entries_.front().deliver.provenance, label_.tier)) {
            subscription->push(label_.tier, gap);
        }
    }
}

} // namespace trunkline::dataplane
