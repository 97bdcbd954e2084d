#include "dataplane/deliver/subscriptions.hh"

namespace trunkline::dataplane {

Subscriptions::Inbox::Inbox(Subscriptions& subscriptions, wire::FlowLabel label)
    : Job(subscriptions.context_.scheduler), entries(subscriptions.context_.memory.nodes()),
      subscriptions_(subscriptions), label_(label) {}

void Subscriptions::Inbox::run() {
    for (; !entries.empty(); entries.pop_front()) {
        const auto& [from, item] = entries.front();
        if (const auto* gap = std::get_if<Gap>(&item)) {
            subscriptions_.deliver(label_, *gap);
        } else if (!subscriptions_.deliver(label_, std::get<Batch>(item), *this)) {
            return;
        }
        subscriptions_.context_.mailbox.post(from, message::Delivered{label_});
    }
}

Subscriptions::Subscriptions(Context& context)
    : context_(context), inboxes_(context.memory.nodes()), by_key_(context.memory.nodes()),
      by_number_(context.memory.nodes()), plain_(context.memory.nodes()),
      advert_readers_(context.memory.nodes()) {
    matches_.reserve(context.settings.subscriptions_max);
}

void Subscriptions::on_deliver(unsigned from, message::Deliver&& deliver) {
    Inbox& inbox = inboxes_.try_emplace(deliver.label, *this, deliver.label).first->second;
    inbox.entries.push_back({from, std::move(deliver.item)});
    inbox.wake();
}

void Subscriptions::pick(Subscription& subscription, const Batch& batch, std::uint32_t first,
                         std::uint32_t count) {
    if (subscription.scope() < batch.scope_min) {
        return;
    }
    if (std::exchange(subscription.last_search, search_) != search_) {
        subscription.picks.reset(batch.frames);
        matches_.push_back(&subscription);
    }
    subscription.picks.pick(first, count);
}

void Subscriptions::match_plain(TenantId tenant, const Batch& batch, const Batch::Span& span) {
    for (auto [next, end] = plain_.equal_range({tenant, span.topic}); next != end; ++next) {
        Subscription& subscription = *next->second;
        if (subscription.terms.shard.takes_all()) {
            pick(subscription, batch, span.first, span.frames);
            continue;
        }
        span.for_each([&](const wire::Frame& frame, std::uint32_t index) {
            if (subscription.terms.shard.takes(frame)) {
                pick(subscription, batch, index, 1);
            }
        });
    }
}

void Subscriptions::match_filtered(TenantId tenant, const Batch& batch, const Batch::Span& span) {
    const InterestSet::Topic* topic =
        context_.table->by_worker[context_.worker]->find(tenant, span.topic);
    if (topic == nullptr) {
        return;
    }
    for (const InterestSet::Group& group : topic->groups) {
        if (!group.filters) {
            continue;
        }
        span.for_each([&](const wire::Frame& frame, std::uint32_t index) {
            // The table can name a subscription that has just ended.
            const auto on_match = [&](std::uint32_t number) {
                if (const auto found = by_number_.find(number); found != by_number_.end()) {
                    pick(*found->second, batch, index, 1);
                }
            };
            if (group.shard.takes(frame)) {
                group.filters->for_each_match(context_.worker, {frame, batch.buffer->next.get()},
                                              on_match);
            }
        });
    }
}

void Subscriptions::find_matches(TenantId tenant, const Batch& batch) {
    matches_.clear();
    ++search_;
    batch.for_each_span([&](const Batch::Span& span) {
        match_plain(tenant, batch, span);
        match_filtered(tenant, batch, span);
    });
}

// All or none, so that a batch that has to wait need not remember who has had it.
bool Subscriptions::deliver(wire::FlowLabel label, const Batch& batch, Job& inbox) {
    find_matches(label.tenant, batch);
    bool must_wait = false;
    for (Subscription* subscription : matches_) {
        if (label.tier != wire::Tier::telemetry && !subscription->subscriber.is_sealed_ &&
            subscription->holds_back()) {
            subscription->subscriber.note_slowing(must_wait ? nullptr : &inbox);
            must_wait = true;
        }
    }
    if (must_wait) {
        return false;
    }
    inbox.stop_waiting();
    for (Subscription* subscription : matches_) {
        push(*subscription, label.tier, batch);
    }
    return true;
}

void Subscriptions::push(Subscription& subscription, wire::Tier tier, const Batch& batch) {
    if (subscription.subscriber.is_sealed_) {
        context_.counters.frame_drops[FrameDrop::subscriber_gone].add(subscription.picks.count());
    } else {
        subscription.push(tier, batch);
    }
}

void Subscriptions::deliver(wire::FlowLabel label, const Gap& gap) {
    for (auto& [key, subscription] : by_key_) {
        if (subscription.terms.tenant == label.tenant && subscription.is_concerned_by(gap)) {
            subscription.push(label.tier, gap);
        }
    }
}

void Subscriptions::announce(const Gap& gap) {
    for (auto& [key, subscription] : by_key_) {
        if (subscription.is_concerned_by(gap)) {
            subscription.push(wire::Tier::bulk, gap);
        }
    }
}

void Subscriptions::offer_advert(Bytes frame, std::optional<TenantId> only_tenant) {
    BufferRef copy = context_.memory.published.copy_of(frame);
    if (!copy) {
        context_.counters.frame_drops[FrameDrop::congested].add();
        return;
    }
    const Batch batch = *Batch::of(std::move(copy));
    for (const auto& [tenant, readers] : advert_readers_) {
        if (only_tenant && tenant != *only_tenant) {
            continue;
        }
        find_matches(tenant, batch);
        for (Subscription* subscription : matches_) {
            if (subscription->terms.wants_adverts) {
                push(*subscription, wire::Tier::telemetry, batch);
            }
        }
    }
}

void Subscriptions::on_tick() {
    std::erase_if(inboxes_, [](const auto& entry) { return entry.second.entries.empty(); });
    for (auto& [label, inbox] : inboxes_) {
        inbox.wake(); // Its subscribers may be allowed more again.
    }
    if (!context_.accounts.is_anyone_short()) {
        return;
    }
    // With its memory full a tenant may get no batch, so this cannot be left until it does.
    for (auto& [key, subscription] : by_key_) {
        subscription.shed_excess();
        if (subscription.is_short_of_memory() && subscription.holds_back()) {
            subscription.subscriber.note_slowing(nullptr);
        }
    }
}

void Subscriptions::confirm(std::uint32_t number, std::string_view unconfirmed) {
    if (const auto found = by_number_.find(number); found != by_number_.end()) {
        found->second->confirm(unconfirmed);
    }
}

void Subscriptions::refuse(std::uint32_t number, std::string_view reason) {
    if (const auto found = by_number_.find(number); found != by_number_.end()) {
        found->second->refuse(reason);
    }
}

void Subscriptions::list_backlogs(std::vector<Backlog>& backlogs) const {
    for (const auto& [key, subscription] : by_key_) {
        if (subscription.behind_bytes() > 0 && backlogs.size() < backlogs.capacity()) {
            backlogs.push_back({key, subscription.behind_bytes(), subscription.is_slowing()});
        }
    }
}

bool Subscriptions::is_any_behind() const {
    return std::ranges::any_of(by_key_,
                               [](const auto& entry) { return entry.second.behind_bytes() > 0; });
}

void Subscriptions::add(Subscriber& subscriber, notice::Subscribed terms,
                        SubscriptionQuota::Charge charge) {
    do {
        terms.number = ++last_number_;
    } while (by_number_.contains(terms.number));
    Subscription& added =
        by_key_.try_emplace(terms.key, context_, subscriber, terms, charge).first->second;
    by_number_.emplace(terms.number, &added);
    if (!added.has_filter()) {
        plain_.emplace(InterestSet::Key{terms.tenant, added.topic()}, &added);
    }
    if (terms.wants_adverts) {
        ++advert_readers_[terms.tenant];
    }
    context_.control.notify(terms);
}

void Subscriptions::remove(Subscription& subscription) {
    const notice::Subscribed& terms = subscription.terms;
    const SubscriptionKey key = terms.key;
    if (!subscription.has_filter()) {
        const auto [first, last] = plain_.equal_range({terms.tenant, subscription.topic()});
        plain_.erase(std::find_if(
            first, last, [&](const auto& entry) { return entry.second == &subscription; }));
    }
    if (terms.wants_adverts && --advert_readers_[terms.tenant] == 0) {
        advert_readers_.erase(terms.tenant);
    }
    by_number_.erase(terms.number);
    subscription.close();
    by_key_.erase(key);
    context_.control.notify(notice::Unsubscribed{key});
}

} // namespace trunkline::dataplane
