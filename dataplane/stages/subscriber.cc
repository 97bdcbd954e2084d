#include "dataplane/stages/subscriber.hh"

#include "dataplane/stages/subscriptions.hh"

namespace trunkline::dataplane {

Subscriber::Subscriber(Subscriptions& subscriptions, TaskId id, Job& job)
    : subscriptions_(subscriptions), id_(id), job_(job) {}

std::string_view Subscriber::subscribe(std::uint32_t id, std::string_view topic,
                                       wire::WhenBehind when_behind, bool wants_adverts) {
    if (wants_adverts && topic != wire::global_topic) {
        return "advertisements come on global.event alone";
    }
    if (const std::string_view error = wire::topic_error(topic); !error.empty()) {
        return error;
    }
    if (subscriptions_.by_key_.contains({id_, id})) {
        return "this connection already has a subscription with that id";
    }
    ShardFilter filter;
    if (const auto shard = wire::shard_in_topic(topic)) {
        const std::uint16_t shards = subscriptions_.context_.settings.shards;
        if (*shard >= shards) {
            return "no such shard: they are numbered from 0 to dataplane_shards - 1";
        }
        filter = {static_cast<std::uint16_t>(*shard), shards};
        topic = wire::global_topic;
    }
    if (subscriptions_.add(
            *this, {{id_, id}, TopicName(topic), filter, when_behind, wants_adverts}) == nullptr) {
        return "the gateway has reached subscriptions_max";
    }
    return {};
}

void Subscriber::unsubscribe(std::uint32_t id) {
    if (const auto found = subscriptions_.by_key_.find({id_, id});
        found != subscriptions_.by_key_.end()) {
        subscriptions_.remove(found->second);
        slowed_.release_all();
    }
}

std::optional<Delivery> Subscriber::next() {
    while (!with_news_.empty()) {
        Subscription& subscription = with_news_.front();
        with_news_.pop_front();
        if (std::optional<Delivery> delivery = subscription.pop()) {
            with_news_.push_back(subscription);
            return delivery;
        }
    }
    return std::nullopt;
}

void Subscriber::note_news(Subscription& subscription) {
    if (!subscription.has_news.is_linked()) {
        with_news_.push_back(subscription);
        job_.wake();
    }
}

void Subscriber::note_slowing(Job* inbox) {
    if (inbox != nullptr) {
        slowed_.add(*inbox);
    }
    if (!slowing_since_) {
        slowing_since_ = subscriptions_.context_.now;
        read_bytes_ = 0;
    }
}

bool Subscriber::has_stalled(bool holds_frames) {
    const Context& context = subscriptions_.context_;
    const bool holds_scarce_memory = holds_frames && context.is_short_of_memory();
    if (holds_scarce_memory) {
        note_slowing(nullptr);
    }
    if (!slowing_since_ || context.now - *slowing_since_ < context.settings.subscriber_stall) {
        return false;
    }
    const bool is_slowing =
        holds_scarce_memory || std::ranges::any_of(with_news_, &Subscription::is_slowing);
    const bool read_too_little = read_bytes_ < context.settings.subscriber_stall_min_bytes;
    slowing_since_.reset();
    if (is_slowing) {
        note_slowing(nullptr);
    }
    return is_slowing && read_too_little;
}

void Subscriber::close() {
    auto& all = subscriptions_.by_key_;
    for (auto next = all.lower_bound({id_, 0}); next != all.end() && next->first.client == id_;) {
        subscriptions_.remove((next++)->second);
    }
    slowed_.release_all();
    slowing_since_.reset();
}

} // namespace trunkline::dataplane
