#include "ctrl/mesh/local_interests.hh"

#include "ctrl/mesh/remote_interests.hh"

namespace trunkline::ctrl {

LocalInterests::LocalInterests(unsigned workers, MeshOutput& output,
                               const std::function<void()>& on_change,
                               std::function<void(dataplane::SubscriptionKey)> on_reader)
    : output_(output), on_reader_(std::move(on_reader)) {
    for (unsigned worker = 0; worker < workers; ++worker) {
        books_.emplace_back(InterestBook::Manner::exact, workers, output, on_change);
    }
}

void LocalInterests::add(dataplane::SubscriptionKey key, Subscription subscription) {
    using dataplane::selector::Filter;
    const auto added = subscriptions_[key] =
        std::make_shared<Subscription>(std::move(subscription));
    const dataplane::Interest& interest = added->interest;
    if (!interest.has_filter()) {
        accept(key, {});
    } else {
        compile_filter(output_, interest, added,
                       [this, key](const Filter::Compiled& compiled) { accept(key, compiled); });
    }
}

std::string_view LocalInterests::fault_in(const dataplane::Interest& interest) const {
    return bytes_ + RemoteInterests::bytes_of(interest) > interests_bytes_max &&
                   !counts_.contains(interest)
               ? "a gateway's topics and selectors can add up to at most 24 MiB"
               : "";
}

void LocalInterests::retain(const dataplane::Interest& interest) {
    if (++counts_[interest] == 1) {
        changes_[interest] = true;
        bytes_ += RemoteInterests::bytes_of(interest);
    }
}

void LocalInterests::release(const dataplane::Interest& interest) {
    if (--counts_[interest] == 0) {
        counts_.erase(interest);
        changes_[interest] = false;
        bytes_ -= RemoteInterests::bytes_of(interest);
    }
}

void LocalInterests::accept(dataplane::SubscriptionKey key,
                            const dataplane::selector::Filter::Compiled& compiled) {
    Subscription& subscription = *subscriptions_.at(key);
    const dataplane::Interest& interest = subscription.interest;
    const auto refuse = [&](const std::string& reason) {
        output_.send_to_worker(subscription.worker,
                               dataplane::command::Refuse{subscription.number, reason});
    };
    if (interest.has_filter() && !compiled.filter) {
        return refuse(compiled.error.describe());
    }
    if (const std::string_view fault = fault_in(interest); !fault.empty()) {
        return refuse(std::string(fault));
    }
    retain(interest);
    subscription.is_accepted = true;
    subscription.filter = compiled.filter;
    advert_readers_ += subscription.wants_adverts ? 1 : 0;
    books_[subscription.worker].add(subscription.number, interest, compiled.filter);
    if (const auto& second = subscription.in_retained) {
        retain(*second);
        books_[subscription.worker].add(subscription.number, *second, compiled.filter);
    }
    if (!subscription.durable_name.empty()) {
        on_reader_(key);
    }
}

void LocalInterests::remove(dataplane::SubscriptionKey key) {
    const auto removed = subscriptions_.extract(key);
    if (!removed || !removed.mapped()->is_accepted) {
        return;
    }
    const std::shared_ptr<Subscription>& subscription = removed.mapped();
    const dataplane::Interest& interest = subscription->interest;
    advert_readers_ -= subscription->wants_adverts ? 1 : 0;
    books_[subscription->worker].remove(subscription->number, interest);
    release(interest);
    if (const auto& second = subscription->in_retained) {
        books_[subscription->worker].remove(subscription->number, *second);
        release(*second);
    }
}

bool LocalInterests::is_in_force(dataplane::SubscriptionKey key) const {
    const Subscription& subscription = *subscriptions_.at(key);
    return subscription.is_accepted &&
           !books_[subscription.worker].defers(subscription.number, subscription.interest);
}

std::vector<std::shared_ptr<const dataplane::InterestSet>> LocalInterests::by_worker() {
    std::vector<std::shared_ptr<const dataplane::InterestSet>> sets(books_.size());
    std::ranges::transform(books_, sets.begin(), &InterestBook::snapshot);
    return sets;
}

} // namespace trunkline::ctrl
