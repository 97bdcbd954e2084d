#include "edge/common/feeds.hh"

#include "dataplane/selector/grammar.hh"
#include "edge/common/decimal.hh"
#include "wire/overloaded.hh"

namespace trunkline::edge {

GapText text_of_gap(const dataplane::Gap& gap) {
    constexpr std::array causes{"too_slow", "shed", "origin_lost", "congested"};
    return {causes[static_cast<std::size_t>(gap.cause) - 1], ",", Decimal(gap.frames).view(), ",",
            gap.origin.view()};
}

std::string_view Feeds::add(const Request& request) {
    if (request.key.size() > Feed::key_bytes_max) {
        return "a subscription's id can have 512 bytes at most";
    }
    if (by_key_.contains(request.key)) {
        return "this connection already has a subscription with that id";
    }
    if (request.terms.topic.starts_with("ActiveMQ.Advisory.")) {
        return "advisory topics are not offered";
    }
    if (request.terms.selector.size() > dataplane::selector::selector_bytes_max) {
        return "a selector can have 8192 bytes at most";
    }
    const std::uint32_t number = ++last_number_;
    if (const auto error = subscriber_.subscribe(number, request.terms, request.when_behind);
        !error.empty()) {
        return error;
    }
    const auto copy = [this](std::string_view text) { return std::pmr::string(text, memory_); };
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

void Feeds::update_window(const Feed& feed) {
    subscriber_.limit(feed.number, feed.is_confirmed ? feed.acknowledged + feed.prefetch : 0);
}

void Feeds::drop_run() {
    run_feed_ = nullptr;
    run_ = {};
}

void Feeds::deliver_frame(Listener& listener) {
    auto& [buffer, bytes] = run_.slice;
    const wire::Frame frame(bytes.data());
    Feed& feed = *run_feed_;
    ++feed.sent;
    listener.on_frame(
        feed, frame,
        Body(*buffer, bytes.data() - buffer->data + frame.head_bytes(), frame.body_bytes()));
    feed.gap.reset();
    if (--run_.count == 0) {
        drop_run();
    } else {
        bytes = bytes.subspan(frame.size());
    }
}

bool Feeds::deliver(Listener& listener) {
    using dataplane::Delivery;
    if (run_feed_ != nullptr) {
        deliver_frame(listener);
        return true;
    }
    std::optional<Delivery> delivery = subscriber_.next();
    if (!delivery) {
        return false;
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
    return true;
}

} // namespace trunkline::edge
