#pragma once

#include "base/memory/own_lines.hh"
#include "dataplane/deliver/subscriber.hh"

#include <unordered_map>

namespace trunkline::dataplane {

/// This worker's subscriptions. on_deliver() puts a batch in the inbox of its tenant, shard and
/// tier, whose job matches it and queues it for each subscription that wants some of it.
class Subscriptions {
public:
    explicit Subscriptions(Context& context);

    void on_deliver(unsigned from, message::Deliver&& deliver);

    /// Gives a frame from this gateway itself to those who asked for advertisements.
    void offer_advert(Bytes frame, std::optional<TenantId> only_tenant = {});

    /// The subscriptions of a tenant that is short of memory must hold less of it.
    void on_tick();

    /// Takes the capacity of `room`, if that is more, and leaves its own to be freed elsewhere.
    void take_room(OwnLinesVector<Subscription*>& room) {
        if (room.capacity() > matches_.capacity()) {
            matches_.swap(room);
        }
    }

    /// Lets `subscribe` return. `unconfirmed` lists the gateways that did not answer.
    void confirm(std::uint32_t number, std::string_view unconfirmed);
    void refuse(std::uint32_t number, std::string_view reason);

    /// Tells every subscription that other gateways' frames can reach.
    void announce(const Gap& gap);

    /// Lists the subscriptions that are behind, as far as `backlogs` has capacity.
    void list_backlogs(std::vector<Backlog>& backlogs) const;
    bool is_any_behind() const;

private:
    friend class Subscriber;

    class Inbox final : public Job {
    public:
        Inbox(Subscriptions& subscriptions, wire::FlowLabel label);

        struct Entry {
            unsigned from;
            std::variant<Batch, Gap> item;
        };
        std::pmr::list<Entry> entries;

    private:
        void run() override;

        Subscriptions& subscriptions_;
        wire::FlowLabel label_;
    };

    void add(Subscriber& subscriber, notice::Subscribed terms, SubscriptionQuota::Charge charge);
    void remove(Subscription& subscription);
    void pick(Subscription& subscription, const Batch& batch, std::uint32_t first,
              std::uint32_t count);
    void match_plain(TenantId tenant, const Batch& batch, const Batch::Span& span);
    void match_filtered(TenantId tenant, const Batch& batch, const Batch::Span& span);
    void push(Subscription& subscription, wire::Tier tier, const Batch& batch);
    void find_matches(TenantId tenant, const Batch& batch);
    bool deliver(wire::FlowLabel label, const Batch& batch, Job& inbox);
    void deliver(wire::FlowLabel label, const Gap& gap);

    Context& context_;
    std::pmr::map<wire::FlowLabel, Inbox> inboxes_;
    std::pmr::map<SubscriptionKey, Subscription> by_key_;
    std::pmr::unordered_map<std::uint32_t, Subscription*> by_number_;
    std::pmr::multimap<InterestSet::Key, Subscription*> plain_; // The table finds the others.
    std::pmr::map<TenantId, std::size_t> advert_readers_;
    OwnLinesVector<Subscription*> matches_;
    std::uint64_t search_ = 0;
    std::uint32_t last_number_ = 0;
};

} // namespace trunkline::dataplane
