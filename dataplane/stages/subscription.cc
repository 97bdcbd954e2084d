#include "dataplane/stages/subscription.hh"

#include "dataplane/stages/subscriber.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t gaps_queued_max = 1024;

} // namespace

Subscription::Subscription(Context& context, Subscriber& owner, const notice::Subscribed& terms)
    : subscriber(owner), context_(context), terms_(terms), scope_(wire::scope_of(topic())),
      queue_(context.memory.nodes()), unconfirmed_(context.memory.nodes()) {}

bool Subscription::wants_any(const Batch& batch) const {
    if (scope_ < batch.scope_min) {
        return false;
    }
    bool found = false;
    batch.for_each([&](const wire::Frame& frame, std::size_t) {
        found = wants(frame);
        return !found;
    });
    return found;
}

bool Subscription::holds_back() {
    const bool holds = terms_.when_behind == wire::WhenBehind::wait && is_full();
    is_slowing_ |= holds; // Only reading clears it, since that is what wakes those who wait.
    return holds;
}

void Subscription::push(const Batch& batch) {
    shed_oldest();
    Unread unread{batch};
    // Behind already, it should not keep a large buffer alive for a few frames in it.
    if (!queue_.empty() && !wants_all(batch) && !context_.is_short_of_memory()) {
        const auto wanted = [this](const wire::Frame& frame) { return wants(frame); };
        if (const Batch::Share share = batch.count(wanted); share.bytes < batch.buffer->size / 4) {
            unread.batch = batch.narrow(wanted, share, context_.memory.received);
        }
    }
    behind_bytes_ += unread.batch.memory_bytes();
    queue_.emplace_back(std::move(unread));
    subscriber.note_news(*this);
}

void Subscription::push(const Gap& gap) {
    insert_gap(queue_.end(), gap);
    subscriber.note_news(*this);
}

void Subscription::confirm(std::string_view unconfirmed) {
    unconfirmed_ = unconfirmed.substr(0, wire::request_bytes_max);
    confirmation_is_due_ = true;
    subscriber.note_news(*this);
}

// Past the bound on gaps, a new one joins the last: the client is told early, but it is told.
void Subscription::insert_gap(Queue::iterator before, const Gap& gap) {
    const bool is_crowded = gaps_queued_ >= gaps_queued_max;
    for (auto entry = std::make_reverse_iterator(before); entry != queue_.rend(); ++entry) {
        Gap* earlier = std::get_if<Gap>(&*entry);
        if (earlier != nullptr &&
            (is_crowded || (earlier->cause == gap.cause && earlier->origin == gap.origin))) {
            earlier->frames += gap.frames;
            return;
        }
        if (!is_crowded) {
            break;
        }
    }
    ++gaps_queued_;
    queue_.insert(before, gap);
}

Subscription::Queue::iterator Subscription::erase(Queue::iterator entry) {
    if (const auto* unread = std::get_if<Unread>(&*entry)) {
        behind_bytes_ -= unread->batch.memory_bytes();
    } else {
        --gaps_queued_;
    }
    return queue_.erase(entry);
}

std::uint32_t Subscription::count_frames(const Unread& unread) const {
    std::uint32_t frames = 0;
    unread.batch.for_each(
        [&](const wire::Frame& frame, std::size_t) {
            frames += wants(frame) ? 1 : 0;
            return true;
        },
        unread.offset);
    return frames;
}

void Subscription::shed_oldest() {
    for (auto entry = queue_.begin(); is_full();) {
        if (const auto* unread = std::get_if<Unread>(&*entry)) {
            const std::uint32_t frames = count_frames(*unread);
            context_.counters.frame_drops[FrameDrop::slow_subscriber].add(frames);
            entry = erase(entry);
            if (frames > 0) {
                insert_gap(entry, {wire::GapCause::too_slow, frames});
            }
        } else {
            ++entry;
        }
    }
}

void Subscription::discard_all() {
    for (; !queue_.empty(); erase(queue_.begin())) {
        if (const auto* unread = std::get_if<Unread>(&queue_.front())) {
            context_.counters.frame_drops[FrameDrop::subscriber_gone].add(count_frames(*unread));
        }
    }
}

/// The next run of wanted frames that lie side by side.
std::optional<Delivery::Frames> Subscription::take_frames(Unread& unread) {
    const Batch& batch = unread.batch;
    std::size_t begin = unread.offset;
    std::size_t end = batch.buffer->size;
    std::uint32_t frames = batch.frames;
    std::size_t body_bytes = batch.body_bytes;
    if (!wants_all(batch) || batch.can_expire || batch.is_chain()) {
        const std::uint64_t now_ms = batch.can_expire ? wall_clock_ms() : 0;
        frames = body_bytes = 0;
        batch.for_each(
            [&](const wire::Frame& frame, std::size_t offset) {
                const bool has_expired = frame.can_expire() && frame.expires_at_ms() <= now_ms;
                if (wants(frame) && !has_expired) {
                    begin = frames++ == 0 ? offset : begin;
                    body_bytes += frame.body_bytes();
                } else if (frames > 0) {
                    return false;
                } else if (wants(frame)) {
                    context_.counters.frame_drops[FrameDrop::expired].add();
                }
                end = offset + frame.size();
                return true;
            },
            unread.offset);
    }
    unread.offset = end;
    if (frames == 0) {
        return std::nullopt;
    }
    context_.counters.delivered.frames.add(frames);
    context_.counters.delivered.bytes.add(body_bytes);
    const Bytes first_part =
        batch.buffer->bytes().first(std::min<std::size_t>(end, batch.buffer->size));
    return Delivery::Frames{{batch.buffer, first_part.subspan(begin)}, end - begin};
}

std::optional<Delivery> Subscription::pop() {
    if (std::exchange(confirmation_is_due_, false)) {
        return Delivery{key().id, Delivery::Confirmed{unconfirmed_}};
    }
    std::optional<Delivery> delivery;
    while (!delivery && !queue_.empty()) {
        if (auto* unread = std::get_if<Unread>(&queue_.front())) {
            if (auto frames = take_frames(*unread)) {
                delivery = Delivery{key().id, std::move(*frames)};
            }
            if (unread->offset < unread->batch.buffer->size) {
                continue;
            }
        } else {
            delivery = Delivery{key().id, std::get<Gap>(queue_.front())};
            context_.counters.gaps.add();
        }
        erase(queue_.begin());
        if (std::exchange(is_slowing_, false)) {
            subscriber.note_room();
        }
    }
    return delivery;
}

} // namespace trunkline::dataplane
