#include "dataplane/deliver/subscriptions.hh"

namespace trunkline::dataplane {

Subscriptions::Subscriptions(Context& context, Exchange& exchange)
    : context_(context), exchange_(exchange), inboxes_(context.memory.nodes()),
      by_key_(context.memory.nodes()), by_number_(context.memory.nodes()),
      plain_(context.memory.nodes()), advert_readers_(context.memory.nodes()) {
    matches_.reserve(context.settings.subscriptions_max);
}

void Subscriptions::on_deliver(unsigned from, message::Deliver&& deliver) {
    inbox_of(deliver.label).push(from, std::move(deliver));
}

Prefetch* Subscriptions::prefetch_for(TenantId tenant, wire::RunId from, wire::Note farewell) {
    const auto found = by_number_.find(farewell.consumer.number);
    if (found != by_number_.end() && found->second->terms.tenant == tenant &&
        found->second->prefetch != nullptr) {
        return found->second->prefetch;
    }
    if (farewell.kind == wire::Note::Kind::offer) {
        farewell.kind = wire::Note::Kind::leave;
        exchange_.send(tenant, from, farewell);
    }
    return nullptr;
}

void Subscriptions::on_deal(const message::Dealings& dealings, Stretch one,
                            const wire::Deal& deal) {
    const wire::Note as_offer{.kind = wire::Note::Kind::offer,
                              .consumer = deal.consumer,
                              .session = deal.session,
                              .count = deal.sequence - 1,
                              .tickets = {.route = dealings.batch.frame_at(one.offset).key_hash()}};
    if (Prefetch* const prefetch = prefetch_for(dealings.tenant, dealings.from, as_offer)) {
        prefetch->on_deal(dealings.from, dealings.batch, one, deal);
    }
}

void Subscriptions::on_note(TenantId tenant, wire::RunId from, const wire::Note& note) {
    if (Prefetch* const prefetch = prefetch_for(tenant, from, note)) {
        prefetch->on_note(from, note);
    }
}

void Subscriptions::on_break(TenantId tenant, wire::RunId run) {
    for (auto& [number, prefetch] : prefetches_) {
        if (by_number_.at(number)->terms.tenant == tenant) {
            prefetch.on_break(run);
        }
    }
}

void Subscriptions::announce(const command::Announce& announce) {
    const Provenance provenance{announce.scope_min, UINT64_MAX, context_.table->serial};
    for (auto& [key, subscription] : by_key_) {
        const TenantId tenant = subscription.terms.tenant;
        if (!announce.is_for_durables_only && subscription.takes(provenance, wire::Tier::bulk) &&
            announce.concerns(tenant, subscription.topic())) {
            subscription.push(announce.gap);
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
        if (tenant == only_tenant.value_or(tenant)) {
            const wire::FlowLabel label{tenant, 0, wire::Tier::telemetry};
            inbox_of(label).push({}, {label, {.table_serial = context_.table->serial}, batch});
        }
    }
}

void Subscriptions::on_tick() {
    std::erase_if(inboxes_, [](const auto& entry) { return entry.second.is_empty(); });
    for (auto& [label, inbox] : inboxes_) {
        inbox.wake(); // Its subscribers may be allowed more again.
    }
    for (auto next = full_.begin(); next != full_.end();) {
        (next++)->on_tick();
    }
    for (auto next = spooling_.begin(); next != spooling_.end();) {
        (next++)->on_tick();
    }
    if (context_.now - prefetches_ticked_at_ >= std::chrono::milliseconds(100)) {
        prefetches_ticked_at_ = context_.now;
        for (auto& [number, prefetch] : prefetches_) {
            prefetch.on_tick();
        }
    }
    if (context_.accounts.is_anyone_short()) {
        for (auto& [key, subscription] : by_key_) {
            subscription.on_tick();
        }
    }
}

void Subscriptions::start(const command::Start& start) {
    if (const auto found = by_number_.find(start.subscription); found != by_number_.end()) {
        found->second->since = {.interests_version = start.interests_version,
                                .table_serial = start.table_serial};
    }
}

void Subscriptions::attach(const command::Attach& attach) {
    if (const auto found = by_number_.find(attach.subscription); found != by_number_.end()) {
        found->second->attach(attach.holder);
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

void Subscriptions::review_temporaries(const command::NoteTemporaries& changes) {
    if (std::ranges::none_of(changes.changes,
                             [](const auto& one) { return one.is_there && !one.maker; })) {
        return;
    }
    for (auto& [key, subscription] : by_key_) {
        if (subscription.terms.maker != 0) {
            subscription.subscriber.review_right_to(subscription);
        }
    }
}

void Subscriptions::list_backlogs(std::vector<Backlog>& backlogs) const {
    for (const auto& [key, subscription] : by_key_) {
        if (subscription.behind_bytes() > 0 && backlogs.size() < backlogs.capacity()) {
            backlogs.push_back({key, subscription.behind_bytes(), subscription.is_full()});
        }
    }
}

bool Subscriptions::is_any_behind() const {
    return std::ranges::any_of(by_key_,
                               [](const auto& entry) { return entry.second.behind_bytes() > 0; });
}

void Subscriptions::for_each_key_of(const Subscription& subscription, auto visit) {
    const auto with = [&](std::uint64_t digest) {
        visit(DigestKey{subscription.terms.tenant, digest, subscription.terms.number});
    };
    std::ranges::for_each(
        std::array{subscription.digest, digest_of(subscription.topic()), wire::Loss::everyone},
        with);
    wire::for_each_digest_for(subscription.topic(), 0, with);
}

void Subscriptions::add(Subscriber& subscriber, notice::Subscribed terms,
                        SubscriptionQuota::Charge charge, std::uint64_t digest) {
    do {
        terms.number = ++last_number_;
    } while (by_number_.contains(terms.number));
    Subscription& added =
        by_key_.try_emplace(terms.key, context_, subscriber, terms, charge, digest).first->second;
    by_number_.emplace(terms.number, &added);
    requests_ += terms.purpose >= notice::Purpose::removal ? 1 : 0;
    if (terms.taking.role != wire::Taking::Role::none) {
        added.prefetch =
            &prefetches_.try_emplace(terms.number, context_, exchange_, added).first->second;
    }
    if (!added.has_filter()) {
        plain_.emplace(PlainKey{terms.tenant, added.topic(), terms.number}, &added);
    }
    for_each_key_of(added, [&](const DigestKey& key) { by_digest_.emplace(key, &added); });
    if (terms.wants_adverts) {
        ++advert_readers_[terms.tenant];
    }
    context_.control.notify(terms);
}

void Subscriptions::remove(Subscription& subscription) {
    const notice::Subscribed& terms = subscription.terms;
    const SubscriptionKey key = terms.key;
    plain_.erase({terms.tenant, subscription.topic(), terms.number});
    for_each_key_of(subscription, [this](const DigestKey& known) { by_digest_.erase(known); });
    if (terms.wants_adverts && --advert_readers_[terms.tenant] == 0) {
        advert_readers_.erase(terms.tenant);
    }
    by_number_.erase(terms.number);
    requests_ -= terms.purpose >= notice::Purpose::removal ? 1 : 0;
    subscription.close();
    prefetches_.erase(terms.number);
    by_key_.erase(key);
    context_.control.notify(notice::Unsubscribed{key});
}

} // namespace trunkline::dataplane
