#include "dataplane/deliver/delivery_queue.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t gaps_queued_max = 1024;

} // namespace

bool DeliveryQueue::is_full() const {
    return behind_bytes_ >= context_.accounts.behind_bytes_max(account_) ||
           behind_frames_ >= context_.settings.subscriber_buffer_frames;
}

void DeliveryQueue::push(const Batch& batch, Picks picks) {
    // Behind already, it should not keep a large buffer alive for a few frames in it.
    std::optional<Batch> own;
    if (!queue_.empty() && !picks.has_all() && !context_.accounts.is_short(account_) &&
        account_.received.pressure() == Pressure::none &&
        batch.bytes_of(picks) < batch.buffer->size / 4) {
        own = batch.narrow(picks, account_.received);
    }
    if (own) {
        picks.reset(own->frames);
        picks.pick(0, own->frames);
    }
    const auto& unread =
        std::get<Unread>(queue_.emplace_back(Unread{own.value_or(batch), std::move(picks)}));
    behind_bytes_ += unread.batch.memory_bytes();
    behind_frames_ += unread.frames_left;
    account_.entry_bytes += unread.own_bytes();
}

// Past the bound on gaps, a new one joins the last: the client is told early, but it is told.
void DeliveryQueue::insert_gap(Queue::iterator before, const Gap& gap) {
    const bool is_crowded = gaps_queued_ >= gaps_queued_max || account_.full_on != 0;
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
    account_.entry_bytes += sizeof(Queue::value_type);
    queue_.insert(before, gap);
}

DeliveryQueue::Queue::iterator DeliveryQueue::erase(Queue::iterator entry) {
    if (const auto* unread = std::get_if<Unread>(&*entry)) {
        behind_bytes_ -= unread->batch.memory_bytes();
        behind_frames_ -= unread->picks.count();
        account_.entry_bytes -= unread->own_bytes();
    } else {
        --gaps_queued_;
        account_.entry_bytes -= sizeof(Queue::value_type);
    }
    assert(queue_.size() > 1 || (behind_bytes_ == 0 && behind_frames_ == 0 && gaps_queued_ == 0));
    return queue_.erase(entry);
}

void DeliveryQueue::shed_oldest() {
    for (auto entry = queue_.begin(); is_full();) {
        assert(entry != queue_.end()); // Gaps alone never fill it.
        if (const auto* unread = std::get_if<Unread>(&*entry)) {
            const std::uint32_t frames = unread->frames_left;
            context_.counters.frame_drops[FrameDrop::slow_subscriber].add(frames);
            entry = erase(entry);
            insert_gap(entry, {wire::GapCause::too_slow, frames});
        } else {
            ++entry;
        }
    }
}

void DeliveryQueue::discard_all() {
    for (; !queue_.empty(); erase(queue_.begin())) {
        if (const auto* unread = std::get_if<Unread>(&queue_.front())) {
            context_.counters.frame_drops[FrameDrop::subscriber_gone].add(unread->frames_left);
        }
    }
}

/// The next span of wanted frames that lie side by side.
std::optional<Delivery::Frames> DeliveryQueue::take_frames(Unread& unread,
                                                           std::uint64_t frames_max) {
    const Batch& batch = unread.batch;
    std::size_t begin = 0;
    std::uint32_t frames = 0;
    std::size_t body_bytes = 0;
    if (unread.frames_left == batch.frames && unread.offset == 0 && batch.frames <= frames_max &&
        !batch.can_expire && !batch.is_chain()) {
        frames = std::exchange(unread.frames_left, 0);
        body_bytes = batch.body_bytes;
        unread.offset = batch.buffer->size;
    }
    const std::uint64_t now_ms = batch.can_expire ? wall_clock_ms() : 0;
    for (; unread.frames_left > 0 && frames < frames_max; ++unread.index) {
        const wire::Frame frame(batch.buffer->data + unread.offset);
        const bool is_picked = unread.picks.has(unread.index);
        if (is_picked && !(frame.can_expire() && frame.expires_at_ms() <= now_ms)) {
            begin = frames++ == 0 ? unread.offset : begin;
            body_bytes += frame.body_bytes();
        } else if (frames > 0) {
            break;
        } else if (is_picked) {
            context_.counters.frame_drops[FrameDrop::expired].add();
        }
        unread.frames_left -= is_picked ? 1 : 0;
        unread.offset += frame.size();
    }
    if (frames == 0) {
        return std::nullopt;
    }
    context_.counters.delivered.frames.add(frames);
    context_.counters.delivered.bytes.add(body_bytes);
    const Bytes first_part =
        batch.buffer->bytes().first(std::min<std::size_t>(unread.offset, batch.buffer->size));
    return Delivery::Frames{
        {batch.buffer, first_part.subspan(begin)}, unread.offset - begin, frames};
}

std::optional<Delivery::Item> DeliveryQueue::pop(std::uint64_t frames_max) {
    std::optional<Delivery::Item> item;
    while (!item && !queue_.empty()) {
        if (auto* unread = std::get_if<Unread>(&queue_.front())) {
            if (frames_max == 0) {
                break;
            }
            if (auto frames = take_frames(*unread, frames_max)) {
                item = std::move(*frames);
            }
            if (unread->frames_left > 0) {
                continue;
            }
        } else {
            item = std::get<Gap>(queue_.front());
            context_.counters.gaps.add();
        }
        erase(queue_.begin());
    }
    return item;
}

} // namespace trunkline::dataplane
