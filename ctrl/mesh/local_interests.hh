#pragma once

#include "dataplane/core/notices.hh"

#include <map>

namespace trunkline::ctrl {

/// The subscriptions of this gateway's clients, summed up for its workers and for its peers.
class LocalInterests {
public:
    struct Subscription {
        unsigned worker;
        dataplane::Interest interest;
        wire::WhenBehind when_behind;
        bool wants_adverts;
    };
    using Subscriptions = std::map<dataplane::SubscriptionKey, Subscription>;

    /// For each interest that has come or gone, whether it is there now.
    using Changes = std::map<dataplane::Interest, bool>;

    explicit LocalInterests(unsigned workers) : workers_(workers) {}

    void add(dataplane::SubscriptionKey key, Subscription subscription);
    void remove(dataplane::SubscriptionKey key);

    const Subscriptions& subscriptions() const { return subscriptions_; }
    bool wants_adverts() const { return advert_readers_ > 0; }
    Changes take_changes() { return std::exchange(changes_, {}); }

    /// What each worker's subscribers want. Only the sets that have changed are built again.
    std::vector<std::shared_ptr<const dataplane::InterestSet>> by_worker();

private:
    using Counts = std::map<dataplane::Interest, unsigned>;
    struct Worker {
        Counts counts;
        std::shared_ptr<const dataplane::InterestSet> set;
    };

    Subscriptions subscriptions_;
    Counts counts_;
    Changes changes_;
    std::size_t advert_readers_ = 0;
    std::vector<Worker> workers_;
};

} // namespace trunkline::ctrl
