#include "ctrl/mesh/local_interests.hh"

#include <ranges>

namespace trunkline::ctrl {

void LocalInterests::add(dataplane::SubscriptionKey key, Subscription subscription) {
    Worker& worker = workers_[subscription.worker];
    if (++worker.counts[subscription.interest] == 1) {
        worker.set = nullptr;
    }
    if (++counts_[subscription.interest] == 1) {
        changes_[subscription.interest] = true;
    }
    advert_readers_ += subscription.wants_adverts ? 1 : 0;
    subscriptions_.emplace(key, std::move(subscription));
}

void LocalInterests::remove(dataplane::SubscriptionKey key) {
    const Subscription subscription = std::move(subscriptions_.extract(key).mapped());
    advert_readers_ -= subscription.wants_adverts ? 1 : 0;
    Worker& worker = workers_[subscription.worker];
    if (--worker.counts[subscription.interest] == 0) {
        worker.counts.erase(subscription.interest);
        worker.set = nullptr;
    }
    if (--counts_[subscription.interest] == 0) {
        counts_.erase(subscription.interest);
        changes_[subscription.interest] = false;
    }
}

std::vector<std::shared_ptr<const dataplane::InterestSet>> LocalInterests::by_worker() {
    std::vector<std::shared_ptr<const dataplane::InterestSet>> sets;
    for (Worker& worker : workers_) {
        if (!worker.set) {
            worker.set = dataplane::InterestSet::of(worker.counts | std::views::keys);
        }
        sets.push_back(worker.set);
    }
    return sets;
}

} // namespace trunkline::ctrl
