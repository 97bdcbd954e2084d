#include "protocols/messaging/worker/consumers.hh"

#include "base/overloaded.hh"
#include "base/text/decimal.hh"
#include "wire/client_protocol.hh"

namespace trunkline::gateway {
namespace {

using dataplane::notice::Purpose;

constexpr Duration gap_patience = std::chrono::seconds(1);

/// To a queue, `is_retroactive` makes no difference.
wire::Taking taking_for(const Consumers::Request& request) {
    using Role = wire::Taking::Role;
    const Consumers::Options& options = request.options;
    const Role role = options.is_browser                                   ? Role::browser
                      : options.is_exclusive                               ? Role::exclusive
                      : wire::is_queue(wire::kind_of(request.terms.topic)) ? Role::shared
                      : options.is_retroactive                             ? Role::retroactive
                                                                           : Role::none;
    return {
        static_cast<std::uint32_t>(std::min<std::uint64_t>(request.prefetch, wire::prefetch_max)),
        role, options.priority};
}

} // namespace

wire::Destination Consumer::source_of(const wire::Frame& frame,
                                      std::optional<wire::Name>& room) const {
    if (!is_wildcard) {
        return wire::Destination::of(topic);
    }
    room = {wire::bare(topic).substr(0, tenant_prefix_bytes), wire::bare(frame.topic())};
    return {wire::kind_of(topic), room->view()};
}

GapText text_of_gap(const dataplane::Gap& gap) {
    constexpr std::array causes{"too_slow",  "shed",      "origin_lost",
                                "congested", "discarded", "damaged"};
    static_assert(causes.size() == wire::gap_causes);
    return {causes[static_cast<std::size_t>(gap.cause) - 1], ",", Decimal(gap.frames).view(), ",",
            gap.origin.view()};
}

// The last places are kept for the causes: past the bound, origins are left out and counts add up.
void Gaps::add(const dataplane::Gap& gap) {

    const auto same = std::ranges::find_if(entries_, [&](const Entry& entry) {
        return entry.gap.cause == gap.cause && entry.gap.origin == gap.origin;
    });
    if (same != entries_.end()) {
        same->gap.frames += gap.frames;
        same->text = text_of_gap(same->gap);
    } else if (entries_.size() + wire::gap_causes >= count_max && !gap.origin.empty()) {
        add({gap.cause, gap.frames});
    } else if (entries_.empty()) {
        entries_.push_back({gap, {gap_property}, text_of_gap(gap)});
    } else {
        entries_.push_back(
            {gap, {gap_property, "_", Decimal(entries_.size() + 1).view()}, text_of_gap(gap)});
    }
}

std::uint64_t Gaps::frames() const {
    std::uint64_t total = 0;
    for (const Entry& entry : entries_) {
        total += entry.gap.frames;
    }
    return total;
}

Gaps::Properties Gaps::properties() const {
    Properties properties;
    for (const Entry& entry : entries_) {
        properties.emplace_back(entry.name.view(), entry.text.view());
    }
    return properties;
}

dataplane::Task::Reason describe_gap(const Consumer& consumer) {
    return {gap_property, ":", std::get<std::string_view>(consumer.gaps.properties().front().value),
            "; frames may be missing from ", wire::bare(consumer.topic)};
}

std::string_view Consumers::add(const Request& request) {
    using dataplane::SubscriptionRefusal;
    const auto refuse = [this](SubscriptionRefusal reason, std::string_view text) {
        context_.counters.subscription_refusals[reason].add();
        return text;
    };
    if (request.key.size() > Consumer::key_bytes_max) {
        return refuse(SubscriptionRefusal::invalid,
                      "a subscription's id can have 512 bytes at most");
    }
    if (by_key_.contains(request.key)) {
        return refuse(SubscriptionRefusal::invalid,
                      "this connection already has a subscription with that id");
    }
    if (request.terms.topic.starts_with("ActiveMQ.Advisory.")) {
        return refuse(SubscriptionRefusal::invalid, "advisory topics are not offered");
    }
    if (wire::is_temporary(wire::kind_of(request.terms.topic)) &&
        !by_key_.contains(request.terms.topic)) {
        return refuse(SubscriptionRefusal::invalid,
                      "only the connection that made a temporary destination can consume from it");
    }
    if (request.terms.selector.size() > wire::selector_bytes_max) {
        return refuse(SubscriptionRefusal::filter, "a selector can have 8192 bytes at most");
    }
    const bool is_durable = !request.terms.durable_name.empty();
    const std::uint32_t number = ++last_number_;
    wire::Terms terms = request.terms;
    terms.taking = taking_for(request);
    const bool waits = is_durable || wire::is_queue(wire::kind_of(terms.topic));
    if (const auto error = subscriber_.subscribe(
            number, terms, waits ? wire::WhenBehind::wait : request.when_behind, false,
            Purpose::jms_durable);
        !error.empty()) {
        return error;
    }
    Consumer& consumer = enter(number, request.key, request.terms.topic, request.receipt);
    consumer.purpose = is_durable ? Purpose::jms_durable : Purpose::plain;
    consumer.mode = request.mode;
    consumer.role = terms.taking.role;
    consumer.is_wildcard = wire::is_wildcard(terms.topic);
    if (const std::string_view name = wire::bare(terms.topic);
        access_.has_namespaces && name.starts_with("T.")) {
        consumer.tenant_prefix_bytes = static_cast<std::uint16_t>(name.find('.', 2) + 1);
    }
    consumer.wants_lone_gaps = request.wants_lone_gaps;
    consumer.prefetch = request.prefetch;
    by_key_.emplace(consumer.key, &consumer);
    update_window(consumer);
    return {};
}

Consumer& Consumers::enter(std::uint32_t number, std::string_view key, std::string_view topic,
                           std::optional<std::string_view> receipt) {
    const auto copy = [this](std::string_view text) {
        return std::pmr::string(text, context_.memory.nodes());
    };
    Consumer& consumer = by_number_
                             .emplace(number, Consumer{number, copy(key), copy(topic),
                                                       Gaps(context_.memory.nodes())})
                             .first->second;
    if (receipt) {
        consumer.receipt.emplace(copy(*receipt));
    }
    ++unconfirmed_;
    return consumer;
}

std::string_view Consumers::ask(Purpose purpose, std::string_view name, std::string_view token,
                                std::optional<std::string_view> receipt) {
    const std::string_view error = subscriber_.request(++last_number_, purpose, name, token);
    if (error.empty()) {
        enter(last_number_, {}, {}, receipt).purpose = purpose;
    }
    return error;
}

std::string_view Consumers::make_temporary(std::string_view name,
                                           std::optional<std::string_view> receipt) {
    const std::string_view error = subscriber_.make_temporary(++last_number_, name);
    if (error.empty()) {
        Consumer& keeper = enter(last_number_, name, name, receipt);
        keeper.purpose = Purpose::temporary;
        by_key_.emplace(keeper.key, &keeper);
    }
    return error;
}

void Consumers::settle(const Consumer& consumer, std::uint64_t first, std::uint64_t last,
                       wire::Outcome outcome, dataplane::Transaction* transaction,
                       std::string_view cause) {
    last = std::min(last, consumer.sent);
    if (consumer.settles() && transaction != nullptr) {
        transaction->settle(consumer.number, first, last, outcome);
    } else if (consumer.settles()) {
        last_settled_ = consumer.is_durable() ? consumer.number : last_settled_;
        subscriber_.settle(consumer.number, first, last, outcome, cause);
    }
}

void Consumers::remove(Consumer& consumer) {
    if (unsent_to_ == &consumer) {
        drop_unsent();
    }
    unconfirmed_ -= consumer.is_confirmed ? 0 : 1;
    subscriber_.unsubscribe(consumer.number);
    if (consumer.purpose < Purpose::removal) {
        by_key_.erase(consumer.key);
    }
    by_number_.erase(by_number_.find(consumer.number));
}

void Consumers::clear() {
    while (!by_number_.empty()) {
        remove(by_number_.begin()->second);
    }
}

Consumer* Consumers::find(std::string_view key) {
    const auto found = by_key_.find(key);
    return found != by_key_.end() ? found->second : nullptr;
}

Consumer* Consumers::find(std::uint32_t number) {
    const auto found = by_number_.find(number);
    return found != by_number_.end() ? &found->second : nullptr;
}

std::uint64_t Consumers::unacknowledged() const {
    std::uint64_t frames = 0;
    for (const auto& [number, consumer] : by_number_) {
        frames +=
            consumer.prefetch != Consumer::unlimited ? consumer.sent - consumer.acknowledged : 0;
    }
    return frames;
}

void Consumers::update_window(const Consumer& consumer) {
    subscriber_.limit(consumer.number, consumer.is_confirmed || consumer.is_of_queue()
                                           ? consumer.acknowledged + consumer.prefetch
                                           : 0);
}

void Consumers::drop_unsent() {
    unsent_to_ = nullptr;
    unsent_ = {};
    scan_.reset();
}

std::size_t Consumers::deliver_frame(Listener& listener) {
    auto& [buffer, bytes] = unsent_.slice;
    const wire::Frame frame(bytes.data());
    const Body body(*buffer, bytes.data() - buffer->data + frame.head_bytes(), frame.body_bytes());
    if (!scan_) {
        scan_ = frame.is_text() && listener.needs_text_scans() ? TextScan(body) : TextScan();
    }
    if (!scan_->is_done()) {
        return scan_->advance();
    }
    Consumer& consumer = *unsent_to_;
    ++consumer.sent;
    const std::optional<wire::Deal> deal = wire::Deal::of(frame);
    consumer.deliveries = deal                                             ? deal->deliveries
                          : unsent_.are_redelivered || frame.is_replayed() ? 1
                                                                           : 0;
    listener.on_frame(consumer, frame, body, *scan_);
    scan_.reset();
    consumer.gaps.clear();
    consumer.gap_is_lone_at = never;
    if (--unsent_.count == 0) {
        drop_unsent();
    } else {
        bytes = bytes.subspan(frame.size());
    }
    return frame.head_bytes();
}

bool Consumers::tell_lone_gap(Listener& listener) {
    if (!std::exchange(may_have_gaps_, false)) {
        return false;
    }
    for (auto& [number, consumer] : by_number_) {
        may_have_gaps_ |= consumer.gap_is_lone_at != never;
        if (consumer.gap_is_lone_at <= context_.now &&
            consumer.sent < consumer.acknowledged + consumer.prefetch) {
            consumer.gap_is_lone_at = never;
            listener.on_lone_gap(consumer);
            return true;
        }
    }
    return false;
}

std::optional<std::size_t> Consumers::deliver(Listener& listener) {
    using dataplane::Delivery;
    if (unsent_to_ != nullptr) {
        return deliver_frame(listener);
    }
    std::optional<Delivery> delivery = subscriber_.next();
    if (!delivery) {
        return std::nullopt;
    }
    Consumer& consumer = by_number_.at(delivery->subscription);
    std::visit(Overloaded{
                   [&](Delivery::Frames& frames) {
                       unsent_to_ = &consumer;
                       unsent_ = std::move(frames);
                   },
                   [&](const dataplane::Gap& gap) {
                       if (!listener.is_concerned_by(gap)) {
                           return;
                       }
                       consumer.gaps.add(gap);
                       if (consumer.wants_lone_gaps) {
                           consumer.gap_is_lone_at =
                               std::min(consumer.gap_is_lone_at, context_.now + gap_patience);
                           may_have_gaps_ = true;
                       }
                       listener.on_gap(gap);
                   },
                   [&](Delivery::Browsed) { listener.on_browsed(consumer); },
                   [&](const Delivery::Refused& refused) {
                       listener.on_refused(consumer, refused.reason.view());
                       remove(consumer);
                   },
                   [&](const Delivery::Confirmed& confirmed) {
                       unconfirmed_ -= std::exchange(consumer.is_confirmed, true) ? 0 : 1;
                       update_window(consumer);
                       listener.on_confirmed(consumer, confirmed.unconfirmed_gateways);
                       if (consumer.purpose == Purpose::removal) {
                           remove(consumer);
                       }
                   },
               },
               delivery->item);
    return 0;
}

} // namespace trunkline::gateway
