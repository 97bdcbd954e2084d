#include "dataplane/stages/subscriptions.hh"

namespace trunkline::dataplane {
namespace {

std::size_t behind_bytes_allowed(unsigned percent_used) {
    return percent_used > 90 ? 1 : percent_used > 75 ? mib : SIZE_MAX;
}

} // namespace

Subscriptions::Inbox::Inbox(Subscriptions& subscriptions)
    : Job(subscriptions.context_.scheduler), entries(subscriptions.context_.memory.nodes()),
      subscriptions_(subscriptions) {}

void Subscriptions::Inbox::run() {
    for (; !entries.empty(); entries.pop_front()) {
        const auto& [from, deliver] = entries.front();
        if (const auto* gap = std::get_if<Gap>(&deliver.item)) {
            subscriptions_.announce(*gap);
        } else if (!subscriptions_.deliver(std::get<Batch>(deliver.item), *this)) {
            return;
        }
        subscriptions_.context_.mail.post(from, message::Delivered{deliver.shard});
    }
}

Subscriptions::Subscriptions(Context& context)
    : context_(context), by_key_(context.memory.nodes()), by_topic_(context.memory.nodes()) {
    for (std::size_t shard = 0; shard < wire::shards_max; ++shard) {
        inboxes_.emplace_back(*this);
    }
    matches_.reserve(context.settings.subscriptions_max);
}

void Subscriptions::on_deliver(unsigned from, message::Deliver&& deliver) {
    Inbox& inbox = inboxes_[deliver.shard];
    inbox.entries.push_back({from, std::move(deliver)});
    inbox.wake();
}

void Subscriptions::find_matches(const Batch& batch) {
    matches_.clear();
    ++search_;
    std::string_view previous_topic;
    batch.for_each([&](const wire::Frame& frame, std::size_t) {
        if (std::exchange(previous_topic, frame.topic()) != frame.topic()) {
            for (auto [next, end] = by_topic_.equal_range(frame.topic()); next != end; ++next) {
                Subscription& subscription = *next->second;
                if (std::exchange(subscription.last_search, search_) != search_ &&
                    subscription.wants_any(batch)) {
                    matches_.push_back(&subscription);
                }
            }
        }
        return !batch.has_one_topic;
    });
}

// All or none, so that a batch that has to wait need not remember who has had it.
bool Subscriptions::deliver(const Batch& batch, Job& inbox) {
    find_matches(batch);
    bool must_wait = false;
    for (Subscription* subscription : matches_) {
        if (subscription->holds_back()) {
            subscription->subscriber.note_slowing(must_wait ? nullptr : &inbox);
            must_wait = true;
        }
    }
    if (must_wait) {
        return false;
    }
    inbox.stop_waiting();
    for (Subscription* subscription : matches_) {
        subscription->push(batch);
    }
    return true;
}

void Subscriptions::offer_advert(Bytes frame) {
    wire::BufferRef copy = context_.memory.published.copy_of(frame);
    const std::optional<Batch> batch = copy ? Batch::of(std::move(copy)) : std::nullopt;
    for (auto [next, end] = by_topic_.equal_range(wire::global_topic); next != end; ++next) {
        Subscription& subscription = *next->second;
        if (!subscription.wants_adverts()) {
            continue;
        }
        if (batch && !subscription.holds_back()) {
            subscription.push(*batch);
        } else {
            context_.counters.frame_drops[FrameDrop::slow_subscriber].add();
            subscription.push(Gap{wire::GapCause::too_slow, 1});
        }
    }
}

void Subscriptions::on_tick() {
    Crossbar& crossbar = context_.mail.crossbar();
    const Memory& memory = context_.memory;
    crossbar.set_fullness(
        context_.worker, std::max(memory.published.percent_used(), memory.received.percent_used()));
    const std::size_t allowed = std::min(context_.settings.subscriber_buffer_bytes,
                                         behind_bytes_allowed(crossbar.highest_fullness()));
    if (std::exchange(context_.behind_bytes_max, allowed) < allowed) {
        std::ranges::for_each(inboxes_, &Inbox::wake);
    }
    if (!context_.is_short_of_memory()) {
        return;
    }
    // With the pools full no batch may come, so this cannot be left until one does.
    for (auto& [key, subscription] : by_key_) {
        if (subscription.holds_back()) {
            subscription.subscriber.note_slowing(nullptr);
        } else {
            subscription.shed_oldest();
        }
    }
}

void Subscriptions::confirm(SubscriptionKey key, std::string_view unconfirmed) {
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
        found->second.confirm(unconfirmed);
    }
}

void Subscriptions::announce(const Gap& gap) {
    for (auto& [key, subscription] : by_key_) {
        if (subscription.scope() != wire::Scope::gateway) {
            subscription.push(gap);
        }
    }
}

void Subscriptions::list_backlogs(std::vector<Backlog>& backlogs) const {
    for (const auto& [key, subscription] : by_key_) {
        if (subscription.behind_bytes() > 0 && backlogs.size() < backlogs.capacity()) {
            backlogs.push_back({key, subscription.behind_bytes(), subscription.is_slowing()});
        }
    }
}

Subscription* Subscriptions::add(Subscriber& subscriber, const notice::Subscribed& terms) {
    if (by_key_.size() >= context_.settings.subscriptions_max) {
        return nullptr;
    }
    Subscription& added = by_key_.try_emplace(terms.key, context_, subscriber, terms).first->second;
    by_topic_.emplace(added.topic(), &added);
    context_.control.notify(terms);
    return &added;
}

void Subscriptions::remove(Subscription& subscription) {
    const SubscriptionKey key = subscription.key();
    const auto [first, last] = by_topic_.equal_range(subscription.topic());
    by_topic_.erase(std::find_if(first, last,
                                 [&](const auto& entry) { return entry.second == &subscription; }));
    subscription.discard_all();
    by_key_.erase(key);
    context_.control.notify(notice::Unsubscribed{key});
}

} // namespace trunkline::dataplane
