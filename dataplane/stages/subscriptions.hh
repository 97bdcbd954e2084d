#pragma once

#include "dataplane/stages/subscriber.hh"

#include <deque>

namespace trunkline::dataplane {

/// This worker's subscriptions, and an inbox for each shard that feeds them.
class Subscriptions {
public:
    explicit Subscriptions(Context& context);

    void on_deliver(unsigned from, message::Deliver&& deliver);

    /// Gives a frame from this gateway itself to those who asked for advertisements.
    void offer_advert(Bytes frame);

    /// When any worker's memory runs short, subscriptions must hold less of it.
    void on_tick();

    /// Lets `subscribe` return. `unconfirmed` lists the gateways that did not answer.
    void confirm(SubscriptionKey key, std::string_view unconfirmed);

    /// Tells every subscription that other gateways' frames can reach.
    void announce(const Gap& gap);

    /// Lists the subscriptions that are behind, as far as `backlogs` has capacity.
    void list_backlogs(std::vector<Backlog>& backlogs) const;

private:
    friend class Subscriber;

    class Inbox final : public Job {
    public:
        explicit Inbox(Subscriptions& subscriptions);

        struct Entry {
            unsigned from;
            message::Deliver deliver;
        };
        std::pmr::list<Entry> entries;

    private:
        void run() override;

        Subscriptions& subscriptions_;
    };

    Subscription* add(Subscriber& subscriber, const notice::Subscribed& terms);
    void remove(Subscription& subscription);
    void find_matches(const Batch& batch);
    bool deliver(const Batch& batch, Job& inbox);

    Context& context_;
    std::deque<Inbox> inboxes_;
    std::pmr::map<SubscriptionKey, Subscription> by_key_;
    std::pmr::multimap<std::string_view, Subscription*> by_topic_;
    std::vector<Subscription*> matches_;
    std::uint64_t search_ = 0;
};

} // namespace trunkline::dataplane
