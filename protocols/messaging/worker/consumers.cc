#include "protocols/messaging/worker/consumers.hh"

#include "base/overloaded.hh"
#include "base/text/decimal.hh"
#include "wire/client_protocol.hh"

namespace trunkline::edge {
namespace {

constexpr Duration gap_patience = std::chrono::seconds(1);

} // namespace

GapText text_of_gap(const dataplane::Gap& gap) {
    constexpr std::array causes{"too_slow", "shed", "origin_lost", "congested"};
    return {causes[static_cast<std::size_t>(gap.cause) - 1], ",", Decimal(gap.frames).view(), ",",
            gap.origin.view()};
}

dataplane::Task::Reason describe_gap(const Feed& feed) {
    return {gap_property, ":", text_of_gap(*feed.gap).view(), "; frames may be missing from ",
            feed.topic};
}

std::string_view Feeds::add(const Request& request) {
    using dataplane::SubscriptionRefusal;
    const auto refuse = [this](SubscriptionRefusal reason, std::string_view text) {
        context_.counters.subscription_refusals[reason].add();
        return text;
    };
    if (request.key.size() > Feed::key_bytes_max) {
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
    if (request.terms.selector.size() > wire::selector_bytes_max) {
        return refuse(SubscriptionRefusal::filter, "a selector can have 8192 bytes at most");
    }
    const std::uint32_t number = ++last_number_;
    if (const auto error = subscriber_.subscribe(number, request.terms, request.when_behind);
        !error.empty()) {
        return error;
    }
    const auto copy = [this](std::string_view text) {
        return std::pmr::string(text, context_.memory.nodes());
    };
    Feed& feed =
        by_number_.emplace(number, Feed{number, copy(request.key), copy(request.terms.topic)})
            .first->second;
    if (request.receipt) {
        feed.receipt.emplace(copy(*request.receipt));
    }
    feed.mode = request.mode;
    feed.prefetch = request.prefetch;
    by_key_.emplace(feed.key, &feed);
    ++unconfirmed_;
    update_window(feed);
    return {};
}

void Feeds::remove(Feed& feed) {
    if (run_feed_ == &feed) {
        drop_run();
    }
    unconfirmed_ -= feed.is_confirmed ? 0 : 1;
    subscriber_.unsubscribe(feed.number);
    by_key_.erase(feed.key);
    by_number_.erase(by_number_.find(feed.number));
}

void Feeds::clear() {
    while (!by_number_.empty()) {
        remove(by_number_.begin()->second);
    }
}

Feed* Feeds::find(std::string_view key) {
    const auto found = by_key_.find(key);
    return found != by_key_.end() ? found->second : nullptr;
}

Feed* Feeds::find(std::uint32_t number) {
    const auto found = by_number_.find(number);
    return found != by_number_.end() ? &found->second : nullptr;
}

std::uint64_t Feeds::unacknowledged() const {
    std::uint64_t frames = 0;
    for (const auto& [number, feed] : by_number_) {
        frames += feed.prefetch != Feed::unlimited ? feed.sent - feed.acknowledged : 0;
    }
    return frames;
}

void Feeds::update_window(const Feed& feed) {
    subscriber_.limit(feed.number, feed.is_confirmed ? feed.acknowledged + feed.prefetch : 0);
}

void Feeds::drop_run() {
    run_feed_ = nullptr;
    run_ = {};
    survey_.reset();
}

std::size_t Feeds::deliver_frame(Listener& listener) {
    auto& [buffer, bytes] = run_.slice;
    const wire::Frame frame(bytes.data());
    const Body body(*buffer, bytes.data() - buffer->data + frame.head_bytes(), frame.body_bytes());
    if (!survey_) {
        survey_ = frame.is_text() && listener.needs_surveys() ? Survey(body) : Survey();
    }
    if (!survey_->is_done()) {
        return survey_->advance();
    }
    Feed& feed = *run_feed_;
    ++feed.sent;
    listener.on_frame(feed, frame, body, *survey_);
    survey_.reset();
    feed.gap.reset();
    feed.gap_is_lone_at = never;
    if (--run_.count == 0) {
        drop_run();
    } else {
        bytes = bytes.subspan(frame.size());
    }
    return frame.head_bytes();
}

bool Feeds::tell_lone_gap(Listener& listener) {
    if (!std::exchange(may_have_gaps_, false)) {
        return false;
    }
    for (auto& [number, feed] : by_number_) {
        may_have_gaps_ |= feed.gap_is_lone_at != never;
        if (feed.gap_is_lone_at <= context_.now && feed.sent < feed.acknowledged + feed.prefetch) {
            feed.gap_is_lone_at = never;
            listener.on_lone_gap(feed);
            return true;
        }
    }
    return false;
}

std::optional<std::size_t> Feeds::deliver(Listener& listener) {
    using dataplane::Delivery;
    if (run_feed_ != nullptr) {
        return deliver_frame(listener);
    }
    std::optional<Delivery> delivery = subscriber_.next();
    if (!delivery) {
        return std::nullopt;
    }
    Feed& feed = by_number_.at(delivery->subscription);
    std::visit(Overloaded{
                   [&](Delivery::Frames& frames) {
                       run_feed_ = &feed;
                       run_ = std::move(frames);
                   },
                   [&](const dataplane::Gap& gap) {
                       const std::uint64_t earlier = feed.gap ? feed.gap->frames : 0;
                       feed.gap = gap;
                       feed.gap->frames += earlier;
                       feed.gap_is_lone_at =
                           std::min(feed.gap_is_lone_at, context_.now + gap_patience);
                       may_have_gaps_ = true;
                       listener.on_gap(feed);
                   },
                   [&](const Delivery::Refused& refused) {
                       listener.on_refused(feed, refused.reason.view());
                       remove(feed);
                   },
                   [&](const Delivery::Confirmed& confirmed) {
                       unconfirmed_ -= std::exchange(feed.is_confirmed, true) ? 0 : 1;
                       update_window(feed);
                       listener.on_confirmed(feed, confirmed.unconfirmed_gateways);
                   },
               },
               delivery->item);
    return 0;
}

} // namespace trunkline::edge
