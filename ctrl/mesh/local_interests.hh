#pragma once

#include "ctrl/mesh/interest_book.hh"

#include <deque>

namespace trunkline::ctrl {

/// All of a gateway's interests must fit one message.
inline constexpr std::size_t interests_bytes_max = 24 * mib;

/// The subscriptions of this gateway's clients, summed up for its workers and for its peers.
class LocalInterests {
public:
    struct Subscription {
        unsigned worker;
        std::uint32_t number;
        dataplane::Interest interest;
        bool wants_adverts;
        dataplane::notice::Purpose purpose;
        std::string durable_name;
        /// A retroactive one has this second interest.
        std::optional<dataplane::Interest> in_retained{};
        bool is_accepted = false; // Its filter is compiled, and it counts.
        FilterRef filter;
    };
    using Subscriptions = std::map<dataplane::SubscriptionKey, std::shared_ptr<Subscription>>;

    /// For each interest that has come or gone, whether it is there now.
    using Changes = std::map<dataplane::Interest, bool>;

    /// `on_change` says that by_worker() would differ. `on_reader` gets each accepted subscription
    /// that has a durable name.
    LocalInterests(unsigned workers, MeshOutput& output, const std::function<void()>& on_change,
                   std::function<void(dataplane::SubscriptionKey)> on_reader);

    /// One that is wrong, or one too many, is refused through the output.
    void add(dataplane::SubscriptionKey key, Subscription subscription);
    void remove(dataplane::SubscriptionKey key);

    /// For an interest that the other gateways are told of, with or without a client.
    std::string_view fault_in(const dataplane::Interest& interest) const;
    void retain(const dataplane::Interest& interest);
    void release(const dataplane::Interest& interest);

    /// True if by_worker() has it.
    bool is_in_force(dataplane::SubscriptionKey key) const;

    const Subscriptions& subscriptions() const { return subscriptions_; }
    bool wants_adverts() const { return advert_readers_ > 0; }
    Changes take_changes() { return std::exchange(changes_, {}); }

    /// What each worker's subscribers want. Filters go by their subscriptions' numbers.
    std::vector<std::shared_ptr<const dataplane::InterestSet>> by_worker();

private:
    void accept(dataplane::SubscriptionKey key,
                const dataplane::selector::Filter::Compiled& compiled);

    MeshOutput& output_;
    std::function<void(dataplane::SubscriptionKey)> on_reader_;
    Subscriptions subscriptions_;
    std::map<dataplane::Interest, unsigned> counts_;
    std::size_t bytes_ = 0;
    Changes changes_;
    std::size_t advert_readers_ = 0;
    std::deque<InterestBook> books_;
};

} // namespace trunkline::ctrl
