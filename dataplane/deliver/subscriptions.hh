#pragma once

#include "base/memory/own_lines.hh"
#include "dataplane/commands.hh"
#include "dataplane/deliver/inbox.hh"
#include "dataplane/deliver/subscriber.hh"

#include <ranges>
#include <unordered_map>

namespace trunkline::dataplane {

/// This worker's subscriptions. on_deliver() puts a batch in the Inbox of its tenant, shard and
/// tier.
class Subscriptions {
public:
    Subscriptions(Context& context, Exchange& exchange);

    void on_deliver(unsigned from, message::Deliver&& deliver);

    // From the owners of queues.
    void on_deal(const message::Dealings& dealings, Stretch one, const wire::Deal& deal);
    void on_note(TenantId tenant, wire::RunId from, const wire::Note& note);
    void on_break(TenantId tenant, wire::RunId run);
    /// Gives a frame from this gateway itself to those who asked for advertisements.
    void offer_advert(Bytes frame, std::optional<TenantId> only_tenant = {});

    void on_tick();

    /// Takes the capacity of `room`, if that is more, and leaves its own to be freed elsewhere.
    void take_room(OwnLinesVector<Subscription*>& room) {
        if (room.capacity() > matches_.capacity()) {
            matches_.swap(room);
        }
    }

    void start(const command::Start& start);
    void attach(const command::Attach& attach);
    /// Lets `subscribe` return. `unconfirmed` lists the gateways that did not answer.
    void confirm(std::uint32_t number, std::string_view unconfirmed);
    /// Where access rules bind a client, it does not keep a temporary destination that another has.
    void review_temporaries(const command::NoteTemporaries& changes);
    void refuse(std::uint32_t number, std::string_view reason);

    void announce(const command::Announce& announce);

    /// Lists the subscriptions that are behind, as far as `backlogs` has capacity.
    void list_backlogs(std::vector<Backlog>& backlogs) const;
    bool is_any_behind() const;

private:
    friend class Inbox;
    friend class Subscriber;
    friend class Subscription;

    using PlainKey = std::tuple<TenantId, std::string_view, std::uint32_t>; // And its number.
    using DigestKey = std::tuple<TenantId, std::uint64_t, std::uint32_t>;

    /// What a wire::Loss can call it.
    static void for_each_key_of(const Subscription& subscription, auto visit);
    auto known_by(TenantId tenant, std::uint64_t digest) const {
        return std::ranges::subrange(by_digest_.lower_bound({tenant, digest, 0}),
                                     by_digest_.upper_bound({tenant, digest, UINT32_MAX}));
    }
    Inbox& inbox_of(wire::FlowLabel label) {
        return inboxes_.try_emplace(label, *this, label).first->second;
    }
    void add(Subscriber& subscriber, notice::Subscribed terms, SubscriptionQuota::Charge charge,
             std::uint64_t digest);
    void remove(Subscription& subscription);
    /// Null, after telling the owner, if that consumer has gone.
    Prefetch* prefetch_for(TenantId tenant, wire::RunId from, wire::Note farewell);

    Context& context_;
    Exchange& exchange_;
    std::pmr::map<wire::FlowLabel, Inbox> inboxes_;
    std::pmr::map<SubscriptionKey, Subscription> by_key_;
    std::pmr::unordered_map<std::uint32_t, Subscription*> by_number_;
    std::pmr::map<std::uint32_t, Prefetch> prefetches_{context_.memory.nodes()}; // By number.
    Time prefetches_ticked_at_{};
    std::pmr::map<PlainKey, Subscription*> plain_; // The table finds the others.
    std::pmr::map<DigestKey, Subscription*> by_digest_{context_.memory.nodes()};
    IntrusiveList<Subscription, &Subscription::full_on_worker> full_;
    IntrusiveList<Subscription, &Subscription::spooling> spooling_;
    std::pmr::map<TenantId, std::size_t> advert_readers_;
    OwnLinesVector<Subscription*> matches_; // Empty between the turns of inboxes.
    std::uint32_t last_number_ = 0;
    std::size_t requests_ = 0; // Of `by_key_`, those that are no subscriptions.
};

} // namespace trunkline::dataplane
