#include "tests/sim/clients.hh"

#include "base/overloaded.hh"
#include "wire/destination.hh"
#include "wire/properties.hh"

namespace trunkline::sim {

Source::Source(Gateway& gateway, Ledger& ledger, std::uint32_t ledger_index, Traffic traffic)
    : Job(gateway.pipeline(0).context().scheduler), gateway_(gateway), ledger_(ledger),
      ledger_index_(ledger_index), traffic_(std::move(traffic)),
      publisher_(gateway.pipeline(0).ingress(), gateway.new_task_id(), *this) {
    publisher_.enter(traffic_.tenant);
    wake_at(gateway.network().now());
}

Source::~Source() {
    publisher_.close();
}

void Source::wake_at(Time time) {
    if (std::exchange(*alarm_, time) != time) {
        gateway_.network().at(time, [this, alive = std::weak_ptr(alarm_)] {
            if (!alive.expired()) {
                wake();
                gateway_.wake();
            }
        });
    }
}

void Source::run() {
    constexpr int frames_per_turn_max = 64;
    const Time now = gateway_.network().now();
    int frames = 0;
    while ((!is_stopped_ || is_gathered_) && now >= next_frame_ && publish()) {
        next_frame_ = now + traffic_.spacing;
        if (++frames == frames_per_turn_max) {
            yield();
            break;
        }
    }
    if (!is_stopped_ && next_frame_ > now) {
        wake_at(next_frame_);
    }
    flush();
}

bool Source::publish() {
    const auto number = static_cast<std::uint32_t>(ledger_.published_at.size());
    const std::size_t body_bytes = traffic_.sizes[number % traffic_.sizes.size()];
    std::vector<std::byte> properties;
    if (traffic_.has_property) {
        wire::append_property(properties, {"n", static_cast<std::int32_t>(number % 1000)});
    }
    if (traffic_.is_persistent) {
        wire::append_property(properties, {wire::delivery_mode_property, wire::persistent_mode});
    }
    const wire::FrameFields fields{.topic = traffic_.topic,
                                   .key_hash =
                                       traffic_.tier == wire::Tier::queue
                                           ? wire::route_of(traffic_.topic)
                                           : static_cast<std::int32_t>(number % traffic_.keys),
                                   .properties = properties};
    const std::size_t size = fields.head_bytes() + body_bytes;
    const auto fill = [&](MutableBytes part, bool is_first) {
        std::memset(part.data(), static_cast<int>(number), part.size());
        if (is_first) {
            store(fields.write_head(part.data(), body_bytes), Stamp{ledger_index_, number});
        }
    };
    if (size <= wire::payload_bytes_max) {
        const MutableBytes room = publisher_.append(fields.key_hash, size, traffic_.tier);
        if (room.empty()) {
            return false;
        }
        fill(room, true);
    } else {
        Buffer* const first = is_gathered_ ? nullptr : publisher_.begin_frame(size, traffic_.tier);
        for (Buffer* part = first; part != nullptr; part = part->next.get()) {
            fill({part->data, part->size}, part == first);
            is_gathered_ = true;
        }
        if (!is_gathered_ || !publisher_.end_frame()) {
            return false;
        }
        is_gathered_ = false;
    }
    ledger_.published_at.push_back(gateway_.network().now());
    ledger_.is_confirmed.push_back(false);
    return true;
}

void Source::flush() {
    if (const auto result = publisher_.take_flush_result()) {
        if (!result->has_succeeded() && result->outcome != dataplane::FlushOutcome::lost) {
            wake_at(std::max(next_frame_, gateway_.network().now() + 10ms));
            return;
        }
        for (; settled_ < flushing_; ++settled_) {
            ledger_.is_confirmed[settled_] = result->has_succeeded();
        }
    }
    // A flush takes the job's place in the line for room, so it waits until publishing has it.
    const bool waits_for_room =
        is_gathered_ || (!is_stopped_ && gateway_.network().now() >= next_frame_);
    if (!publisher_.is_flushing() && !is_settled() && !waits_for_room &&
        publisher_.begin_flush(traffic_.level)) {
        flushing_ = ledger_.published_at.size();
    }
}

Sink::Sink(Gateway& at, const Wish& wish)
    : Job(at.last_pipeline().context().scheduler), gateway(at), topic(wish.topic),
      subscriber_(at.last_pipeline().subscriptions(), at.new_task_id(), *this,
                  {.tenant_id = wish.tenant}),
      time_per_frame_(wish.time_per_frame) {
    subscriber_.subscribe(1, {topic, wish.selector, {}, wish.durable_name}, wish.when_behind);
    gateway.wake();
}

Sink::~Sink() {
    subscriber_.close();
    gateway.wake();
}

void Sink::pace() {
    if (time_per_frame_ == Duration{} || std::exchange(*is_busy_, true)) {
        return;
    }
    subscriber_.limit(1, taken_ + 1);
    gateway.network().at(gateway.network().now() + time_per_frame_,
                         [this, weak = std::weak_ptr(is_busy_)] {
                             if (const auto is_busy = weak.lock()) {
                                 *is_busy = false;
                                 wake();
                                 gateway.wake();
                             }
                         });
}

std::size_t Sink::frames() const {
    std::size_t total = 0;
    for (const auto& [ledger, receipts] : by_ledger) {
        total += receipts.count;
    }
    return total;
}

void Sink::run() {
    using dataplane::Delivery;
    pace();
    while (const auto delivery = is_reading ? subscriber_.next() : std::nullopt) {
        std::visit(Overloaded{
                       [&](const Delivery::Frames& frames) { take(frames); },
                       [&](const dataplane::Gap& gap) {
                           gaps.push_back(gap);
                           frames_before_last_gap = frames();
                       },
                       [](Delivery::Browsed) {},
                       [&](const Delivery::Refused& refused) {
                           faults.emplace_back(refused.reason.view());
                       },
                       [&](const Delivery::Confirmed& confirmed) {
                           confirmed_at = gateway.network().now();
                           unconfirmed = confirmed.unconfirmed_gateways;
                       },
                   },
                   delivery->item);
    }
}

std::size_t Sink::bytes() const {
    std::size_t total = 0;
    for (const auto& [ledger, receipts] : by_ledger) {
        total += receipts.bytes;
    }
    return total;
}

void Sink::take(const dataplane::Delivery::Frames& frames) {
    const Time now = gateway.network().now();
    longest_pause = last_received == Time{} ? 0s : std::max(longest_pause, now - last_received);
    last_received = now;

    std::vector<std::byte> joined;
    Bytes rest = frames.slice.bytes;
    if (frames.slice.buffer->next) {
        for (const Buffer* part = frames.slice.buffer.get(); part != nullptr;
             part = part->next.get()) {
            joined.insert(joined.end(), part->data, part->data + part->size);
        }
        rest = joined;
    }
    while (!rest.empty()) {
        const wire::Frame frame(rest.data());
        check(frame, frames.are_redelivered);
        rest = rest.subspan(frame.size());
    }
    subscriber_.settle(1, 1, taken_ += frames.count);
}

void Sink::check(const wire::Frame& frame, bool is_redelivered) {
    const auto stamp = load<Stamp>(frame.body().data());
    const auto fault = [&](const char* what) {
        faults.push_back("frame " + std::to_string(stamp.number) + " " + what);
    };
    const Bytes filling = frame.body().subspan(sizeof stamp);
    if (frame.topic() != topic ||
        std::ranges::count(filling, static_cast<std::byte>(stamp.number)) != std::ssize(filling)) {
        fault("is corrupt");
        return;
    }
    Receipts& receipts = by_ledger[stamp.ledger];
    if ((is_redelivered || (!expects_marks && followed_.contains(stamp.ledger) &&
                            stamp.number < followed_.at(stamp.ledger))) &&
        has(stamp.ledger, stamp.number)) {
        ++receipts.redelivered;
        return;
    }
    const auto [last, is_first] = receipts.last_by_key.try_emplace(frame.key_hash(), stamp.number);
    if (!is_first && stamp.number <= std::exchange(last->second, stamp.number)) {
        fault("came twice or out of order");
        return;
    }
    receipts.has.resize(std::max<std::size_t>(receipts.has.size(), stamp.number + 1));
    receipts.has[stamp.number] = true;
    receipts.at.resize(receipts.has.size());
    receipts.at[stamp.number] = gateway.network().now();
    ++receipts.count;
    receipts.bytes += frame.body_bytes();
}

} // namespace trunkline::sim
