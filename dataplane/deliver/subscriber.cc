#include "dataplane/deliver/subscriber.hh"

#include "base/text/utf8.hh"
#include "dataplane/deliver/subscriptions.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::uint64_t overdraft_frames = 256;
/// Where its progress cannot be seen, a client is taken to need subscriber_stall_ms for this many.
constexpr double hidden_frames_per_stall = 100;
/// A longer time between two ticks was a pause of ours.
constexpr Duration review_spacing_max = std::chrono::milliseconds(250);

std::string_view fault_in_durable(std::string_view name, wire::WhenBehind when_behind,
                                  bool wants_adverts) {
    if (name.size() > wire::durable_name_bytes_max || !is_utf8(name)) {
        return "a durable name or a client id can have 512 bytes of UTF-8 at most";
    }
    return wants_adverts || when_behind == wire::WhenBehind::drop
               ? "a durable subscription neither drops frames nor gets advertisements"
               : "";
}

std::string_view fault_in_taking(const wire::Terms& terms, wire::Kind kind,
                                 wire::WhenBehind when_behind) {
    using Role = wire::Taking::Role;
    const Role role = terms.taking.role;
    if (!terms.durable_name.empty() && kind != wire::Kind::topic) {
        return "only a topic can have a durable subscription";
    }
    if (wire::is_queue(kind) != (role != Role::none && role != Role::retroactive)) {
        return wire::is_queue(kind) ? "a queue has no retained frames"
                                    : "only a queue has browsers and exclusive consumers";
    }
    if (role != Role::none && !terms.pattern.empty()) {
        return "a body pattern cannot pick from a queue or from retained frames";
    }
    if (wire::is_queue(kind) && when_behind == wire::WhenBehind::drop) {
        return "a queue's consumer cannot drop frames";
    }
    return wire::is_queue(kind) &&
                   wire::matches("Consumer.*.VirtualTopic.>", wire::bare(terms.topic))
               ? "virtual topics are not offered: use a durable subscription, or send to the queues"
               : "";
}

/// As notice::Subscribed has them. Null if memory is short.
BufferRef texts_of(const wire::Terms& terms, BufferPool& pool) {
    BufferRef texts =
        pool.allocate(terms.selector.size() + terms.pattern.size() + terms.durable_name.size());
    for (const std::string_view part : {terms.selector, terms.pattern, terms.durable_name}) {
        if (texts) {
            store(texts->extend(part.size()).data(), bytes_of(part));
        }
    }
    return texts;
}

std::string_view fault_in(const wire::Terms& terms, std::string_view topic,
                          wire::WhenBehind when_behind, bool wants_adverts, bool keeps_temporary) {
    std::string_view error =
        keeps_temporary ? "" : fault_in_taking(terms, wire::kind_of(topic), when_behind);
    if (error.empty() && !terms.durable_name.empty()) {
        error = fault_in_durable(terms.durable_name, when_behind, wants_adverts);
    }
    return error.empty() && wants_adverts && topic != wire::global_topic
               ? "advertisements come on global.event alone"
               : error;
}

std::uint64_t digest_for(const wire::Terms& terms, std::string_view topic, ShardFilter shard,
                         wire::WhenBehind when_behind) {
    const bool waits = when_behind == wire::WhenBehind::wait && terms.durable_name.empty();
    return digest_of(digest_of(topic), shard, waits ? Claim::wait : Claim::drop,
                     selector::Filter::digest_of(terms.selector, terms.pattern));
}

} // namespace

Subscriber::Subscriber(Subscriptions& subscriptions, TaskId id, Job& job, Access access)
    : subscriptions_(subscriptions), id_(id), job_(job), access_(std::move(access)) {}

std::string_view Subscriber::subscribe(std::uint32_t id, const wire::Terms& terms,
                                       wire::WhenBehind when_behind, bool wants_adverts,
                                       notice::Purpose if_named) {
    Context& context = subscriptions_.context_;
    const auto refuse = [&context](SubscriptionRefusal reason, std::string_view text) {
        context.counters.subscription_refusals[reason].add();
        return text;
    };
    const Access::Named named = access_.source(terms.topic);
    const TenantId tenant = named.tenant;
    std::string_view topic = named.name.view();
    const bool keeps_temporary = if_named == notice::Purpose::temporary;
    std::string_view error =
        named.error.empty() ? fault_in(terms, topic, when_behind, wants_adverts, keeps_temporary)
                            : named.error;
    if (!error.empty()) {
        return refuse(SubscriptionRefusal::invalid, error);
    }
    const std::string_view name = terms.durable_name;
    const notice::Purpose purpose =
        name.empty() && !keeps_temporary ? notice::Purpose::plain : if_named;
    const bool counts = purpose < notice::Purpose::removal;
    if (counts && !may_subscribe(tenant, topic)) {
        return refuse_by_rule(terms.topic);
    }
    wants_adverts |= name.empty() && topic == wire::global_topic &&
                     context.settings.asks_for_adverts(terms.selector);
    if (subscriptions_.by_key_.contains({id_, id})) {
        return refuse(SubscriptionRefusal::invalid,
                      "this connection already has a subscription with that id");
    }
    ShardFilter shard;
    if (const auto index = wire::shard_in_topic(topic)) {
        if (*index >= context.settings.shards) {
            return refuse(SubscriptionRefusal::invalid,
                          "no such shard: they are numbered from 0 to dataplane_shards - 1");
        }
        shard = {static_cast<std::uint16_t>(*index), context.settings.shards};
        topic = wire::global_topic;
    }
    if (counts && subscriptions_.by_key_.size() - subscriptions_.requests_ >=
                      context.settings.subscriptions_max) {
        return refuse(SubscriptionRefusal::limit, "the gateway has reached subscriptions_max");
    }

    const std::size_t filter_bytes = terms.selector.size() + terms.pattern.size() + name.size();
    BufferRef filter = filter_bytes > 0 ? texts_of(terms, context.memory.headers) : nullptr;
    if (!filter && filter_bytes > 0) {
        return refuse(SubscriptionRefusal::limit, "the gateway is short of memory");
    }
    const SubscriptionQuota::Charge charge{topic.size() + filter_bytes, !terms.pattern.empty()};
    error = counts ? access_.quota->take(charge) : "";
    if (!error.empty()) {
        return refuse(SubscriptionRefusal::limit, error);
    }
    subscriptions_.add(*this,
                       {{id_, id},
                        0,
                        tenant,
                        TopicName(topic),
                        shard,
                        when_behind,
                        wants_adverts,
                        filter.detach(),
                        terms.selector.size(),
                        terms.pattern.size(),
                        purpose,
                        terms.taking,
                        terms.taking.role != wire::Taking::Role::none ? wall_clock_ms() : 0,
                        wire::is_temporary(wire::kind_of(topic)) ? access_.identity : 0},
                       charge, digest_for(terms, topic, shard, when_behind));
    return {};
}

// Whoever gets a request learns where its reply goes, and must not read the other replies there.
bool Subscriber::may_subscribe(TenantId tenant, std::string_view name) const {
    return !access_.rights ||
           (access_.rights->may_subscribe(tenant, name) &&
            !subscriptions_.context_.temporaries.is_anothers(tenant, name, access_.identity));
}

std::string_view Subscriber::refuse_by_rule(std::string_view name) const {
    access_.refusal = access_.rights->refuse(Rights::Operation::subscribe, name);
    return access_.refusal.view();
}

void Subscriber::review_right_to(Subscription& subscription) {
    const notice::Subscribed& terms = subscription.terms;
    if (terms.purpose < notice::Purpose::removal &&
        !may_subscribe(terms.tenant, terms.topic.view())) {
        subscription.refuse(refuse_by_rule(terms.topic.view()));
    }
}

void Subscriber::set_rights(const std::shared_ptr<const Rights>& rights) {
    access_.rights = rights;
    auto& all = subscriptions_.by_key_;
    for (auto next = all.lower_bound({id_, 0}); next != all.end() && next->first.client == id_;
         ++next) {
        review_right_to(next->second);
    }
}

std::string_view Subscriber::request(std::uint32_t id, notice::Purpose purpose,
                                     std::string_view name, std::string_view token) {
    return name.empty() ? "the name is empty"
                        : subscribe(id, {.topic = "-", .selector = token, .durable_name = name},
                                    wire::WhenBehind::wait, false, purpose);
}

std::string_view Subscriber::make_temporary(std::uint32_t id, std::string_view name) {
    return subscribe(id, {name}, wire::WhenBehind::wait, false, notice::Purpose::temporary);
}

Subscription* Subscriber::find(std::uint32_t id) const {
    const auto found = subscriptions_.by_key_.find({id_, id});
    return found != subscriptions_.by_key_.end() ? &found->second : nullptr;
}

void Subscriber::note_seen(std::uint32_t id, std::uint64_t frames) {
    if (Subscription* const subscription = find(id)) {
        subscription->note_seen(frames);
    }
}

void Subscriber::settle(std::uint32_t id, std::uint64_t first, std::uint64_t last,
                        wire::Outcome outcome, std::string_view cause) {
    if (Subscription* const subscription = find(id)) {
        subscription->settle(first, last, outcome, nullptr, cause);
    }
}

void Subscriber::collect(std::uint32_t id, std::uint64_t first, std::uint64_t last,
                         wire::Outcome outcome, Settlements& into) {
    find(id)->settle(first, last, outcome, &into);
}

bool Subscriber::may_settle(std::uint32_t id) const {
    const Subscription* const subscription = find(id);
    return subscription == nullptr || subscription->may_settle();
}

bool Subscriber::has_unsettled() const {
    const auto& all = subscriptions_.by_key_;
    return !subscriptions_.prefetches_.empty() &&
           std::any_of(all.lower_bound({id_, 0}), all.upper_bound({id_, UINT32_MAX}),
                       [](const auto& entry) {
                           return entry.second.prefetch != nullptr &&
                                  entry.second.prefetch->has_unsettled();
                       });
}

bool Subscriber::expects_frames(std::uint32_t id) const {
    const Subscription* const subscription = find(id);
    return subscription != nullptr && subscription->terms.taking.settles() &&
           subscription->prefetch->expects_frames();
}

void Subscriber::remove(Subscription& subscription) {
    if (subscription.terms.purpose < notice::Purpose::removal) {
        access_.quota->give_back(subscription.charge);
    }
    subscriptions_.remove(subscription);
    slowed_.release_all();
}

void Subscriber::unsubscribe(std::uint32_t id) {
    if (Subscription* const subscription = find(id)) {
        remove(*subscription);
    }
}

std::optional<Delivery> Subscriber::next() {
    while (!with_news_.empty()) {
        Subscription& subscription = with_news_.front();
        with_news_.pop_front();
        if (std::optional<Delivery> delivery = subscription.pop()) {
            with_news_.push_back(subscription);
            if (const auto* frames = std::get_if<Delivery::Frames>(&delivery->item)) {
                subscription.handed += frames->count;
                subscription.neglected_for = {};
                mean_frame_bytes_ = static_cast<std::uint32_t>(frames->bytes) / frames->count;
                last_frames_tenant_ = subscription.terms.tenant;
            } else if (std::holds_alternative<Delivery::Refused>(delivery->item)) {
                subscriptions_.context_.counters.subscription_refusals[SubscriptionRefusal::filter]
                    .add();
                remove(subscription);
            }
            return delivery;
        }
        if (subscription.handed >= subscription.limit) {
            subscription.is_paused = true;
            paused_.push_back(subscription);
        }
    }
    return std::nullopt;
}

void Subscriber::limit(std::uint32_t id, std::uint64_t frames) {
    if (Subscription* const subscription = find(id)) {
        subscription->limit = frames;
        note_news(*subscription);
        if (subscription->prefetch != nullptr) {
            subscription->prefetch->review();
        }
    }
}

void Subscriber::overdraw() {
    for (Subscription& subscription : full_) {
        if (subscription.is_paused && !is_excused()) {
            subscription.limit = subscription.handed + overdraft_frames;
            note_news(subscription);
        }
    }
}

void Subscriber::note_news(Subscription& subscription) {
    if (std::exchange(subscription.is_paused, false) || !subscription.has_news.is_linked()) {
        subscription.has_news.unlink();
        with_news_.push_back(subscription);
        job_.wake();
    }
}

void Subscriber::note_full(Subscription& subscription) {
    if (!subscription.full_for_client.is_linked()) {
        if (full_.empty()) {
            held_depth_ = 0;
            reviewed_at_ = subscriptions_.context_.now; // It held nobody until now.
        }
        full_.push_back(subscription);
        subscriptions_.full_.push_back(subscription);
        job_.wake(); // So that it asks for ticks.
    }
}

void Subscriber::note_read(std::size_t bytes) {
    read_bytes_ += bytes;
    if (read_bytes_ >= subscriptions_.context_.settings.subscriber_stall_min_bytes) {
        read_bytes_ = 0;
        stalled_for_.reset();
    }
}

bool Subscriber::is_short_of_memory() const {
    Accounts& accounts = subscriptions_.context_.accounts;
    return accounts.is_anyone_short() && accounts.is_short(accounts[last_frames_tenant_]);
}

bool Subscriber::has_stalled(bool holds_frames, std::uint64_t hidden_frames) {
    const Context& context = subscriptions_.context_;
    const Duration elapsed =
        std::min(context.now - std::exchange(reviewed_at_, context.now), review_spacing_max);
    if (!holds_publishers() && !(holds_frames && is_short_of_memory())) {
        stalled_for_.reset();
        return false;
    }
    stalled_for_ = stalled_for_ ? *stalled_for_ + elapsed : Duration::zero();
    Duration longest = *stalled_for_;
    // What the client reads of its other subscriptions does not excuse one that it neglects.
    for (Subscription& subscription : full_) {
        if (subscription.is_paused) {
            longest = std::max(longest, subscription.neglected_for += elapsed);
        }
    }
    if (longest < context.settings.subscriber_stall) {
        return false;
    }
    bool is_relieved = !full_.empty();
    for (Subscription& subscription : full_) {
        is_relieved &= subscription.spill();
    }
    return !is_relieved && !is_excused() &&
           longest >= context.settings.subscriber_stall *
                          (1 + static_cast<double>(hidden_frames) / hidden_frames_per_stall);
}

bool Subscriber::is_behind() const {
    const auto has_frames = [](const Subscription& one) { return one.behind_bytes() > 0; };
    return std::ranges::any_of(with_news_, has_frames) || std::ranges::any_of(paused_, has_frames);
}

void Subscriber::close() {
    auto& all = subscriptions_.by_key_;
    for (auto next = all.lower_bound({id_, 0}); next != all.end() && next->first.client == id_;) {
        remove((next++)->second);
    }
}

} // namespace trunkline::dataplane
