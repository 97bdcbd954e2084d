#include "dataplane/deliver/delivery_queue.hh"
#include "dataplane/spool/subscription_spool.hh"

namespace trunkline::dataplane {

bool DeliveryQueue::is_full(std::size_t divisor) const {
    return divisor * behind_bytes_ >= context_.accounts.behind_bytes_max(account_) ||
           divisor * behind_frames_ >= context_.settings.subscriber_buffer_frames;
}

void DeliveryQueue::push(const Batch& batch, Picks picks) {
    behind_frames_ += picks.frames();
    Unread* const last = queue_.empty() ? nullptr : std::get_if<Unread>(&queue_.back());
    if (last != nullptr && last->batch.buffer == batch.buffer) {
        account_.entry_bytes -= last->own_bytes();
        last->frames_left += picks.frames();
        last->picks.append(picks);
        account_.entry_bytes += last->own_bytes();
        return;
    }
    // Behind already, it should not keep a large buffer alive for a few frames in it.
    std::optional<Batch> own;
    if (!queue_.empty() && picks.bytes() < batch.buffer->size / 4 &&
        !context_.accounts.is_short(account_) && account_.received.pressure() == Pressure::none) {
        own = batch.narrow(picks, account_.received);
    }
    if (own) {
        picks.clear();
        picks.pick({0, own->bytes(), own->frames});
    }
    const auto& unread =
        std::get<Unread>(queue_.emplace_back(Unread{own.value_or(batch), std::move(picks)}));
    ++batches_in_;
    behind_bytes_ += unread.batch.memory_bytes();
    account_.entry_bytes += unread.own_bytes();
}

// It joins only a gap of its own cause and origin with no frame between them. So there are never
// more gaps than those kinds for each batch.
void DeliveryQueue::insert_gap(Queue::iterator before, const Gap& gap) {
    for (auto entry = std::make_reverse_iterator(before);
         entry != queue_.rend() && std::holds_alternative<Gap>(*entry); ++entry) {
        if (Gap& earlier = std::get<Gap>(*entry);
            earlier.cause == gap.cause && earlier.origin == gap.origin) {
            earlier.frames += gap.frames;
            return;
        }
    }
    account_.entry_bytes += sizeof(Queue::value_type);
    queue_.insert(before, gap);
}

DeliveryQueue::Queue::iterator DeliveryQueue::erase(Queue::iterator entry) {
    if (const auto* unread = std::get_if<Unread>(&*entry)) {
        ++batches_out_;
        behind_bytes_ -= unread->batch.memory_bytes();
        behind_frames_ -= unread->picks.frames();
        account_.entry_bytes -= unread->own_bytes();
    } else {
        account_.entry_bytes -= sizeof(Queue::value_type);
    }
    assert(queue_.size() > 1 || (behind_bytes_ == 0 && behind_frames_ == 0));
    return queue_.erase(entry);
}

void DeliveryQueue::shed_oldest() {
    for (auto entry = queue_.begin(); is_full() || is_in_the_way();) {
        assert(entry != queue_.end()); // Gaps alone never fill it.
        const auto* unread = std::get_if<Unread>(&*entry);
        if (unread == nullptr) {
            ++entry;
            continue;
        }
        Gap gap{wire::GapCause::too_slow, unread->frames_left};
        context_.counters.frame_drops[FrameDrop::slow_subscriber].add(gap.frames);
        // The gaps behind it now lie beside those before it.
        for (entry = erase(entry); entry != queue_.end() && std::holds_alternative<Gap>(*entry);
             entry = erase(entry)) {
            insert_gap(entry, std::exchange(gap, std::get<Gap>(*entry)));
        }
        insert_gap(entry, gap);
    }
}

void DeliveryQueue::spill_oldest(SubscriptionSpool& spool) {
    if (const auto* unread = std::get_if<Unread>(&queue_.front())) {
        spool.append(unread->batch, unread->picks, unread->offset, unread->frames_left);
    } else {
        spool.append(std::get<Gap>(queue_.front()));
    }
    erase(queue_.begin());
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
    while (unread.offset >= unread.picks[unread.extent].end) {
        ++unread.extent;
    }
    const Picks::Extent extent = unread.picks[unread.extent];
    unread.offset = std::max(unread.offset, extent.begin);
    std::size_t begin = unread.offset;
    std::uint32_t frames = 0;
    std::size_t body_bytes = 0;
    if (unread.frames_left == batch.frames && batch.frames <= frames_max && !batch.can_expire) {
        frames = std::exchange(unread.frames_left, 0);
        body_bytes = batch.body_bytes;
        unread.offset = extent.end;
    }
    const std::uint64_t now_ms = batch.can_expire ? wall_clock_ms() : 0;
    for (; unread.offset < extent.end && frames < frames_max; --unread.frames_left) {
        const wire::Frame frame = batch.frame_at(unread.offset);
        if (!frame.can_expire() || frame.expires_at_ms() > now_ms) {
            ++frames;
            body_bytes += frame.body_bytes();
        } else if (frames > 0) {
            break;
        } else {
            context_.counters.frame_drops[FrameDrop::expired].add();
            begin += frame.size();
        }
        unread.offset += static_cast<std::uint32_t>(frame.size());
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
