#include "dataplane/forward/shed_queue.hh"

namespace trunkline::dataplane {
namespace {

/// A burst may take this long to leave. A queue that outlasts it is overloaded, and then waiting
/// gains nothing but age.
constexpr Duration fresh_for = std::chrono::seconds(1);
constexpr Duration fresh_under_overload = std::chrono::milliseconds(100);
constexpr std::size_t essential_bytes_max = 256 * kib;

std::size_t memory_of(const Batch& batch) {
    return batch.buffer ? batch.memory_bytes() : 0;
}

} // namespace

void ShedQueue::count(const Entry& entry, int sign) {
    memory_bytes_ += sign * memory_of(entry.batch);
    essential_bytes_ += sign * memory_of(entry.essential);
}

void ShedQueue::push(Batch batch, Batch essential, Losses loss, BatchInfo info, Time now) {
    if (entries_.empty() && now - shed_at_ > fresh_for) {
        busy_since_ = now;
    }
    entries_.push_back(
        {std::move(batch), std::move(essential), std::move(loss), info, now, take_skipped()});
    count(entries_.back(), 1);
}

ShedQueue::Entry ShedQueue::pop() {
    assert(!entries_.empty());
    Entry entry = std::move(entries_.front());
    entries_.pop_front();
    count(entry, -1);
    assert(!entries_.empty() || (memory_bytes_ == 0 && essential_bytes_ == 0));
    return entry;
}

// The newest is spared: it is the latest news, and may be one frame larger than the bound. It goes
// only when it is stale and there is no room at all.
std::uint64_t ShedQueue::shed(std::size_t bytes_max, Time now) {
    std::uint64_t frames = 0;
    const bool is_overloaded = now - busy_since_ > fresh_for;
    const std::size_t mean_bytes = memory_bytes_ / std::max<std::size_t>(entries_.size(), 1);
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
        const Duration age = now - entry->queued_at;
        const bool must_go = age > fresh_for || memory_bytes_ > bytes_max;
        if (std::next(entry) == entries_.end()
                ? age <= fresh_for || bytes_max > 0
                : !must_go && (!is_overloaded || age <= fresh_under_overload)) {
            break;
        }
        // Readings among pictures are not what overloads the path.
        if (entry->loss.frames == 0 || (!must_go && 4 * memory_of(entry->batch) < mean_bytes)) {
            continue;
        }
        frames += entry->loss.frames;
        count(*entry, -1);
        entry->batch = entry->essential;
        entry->lost_before.add(entry->loss.take());
        entry->info.policy = entry->batch.buffer ? DropPolicy::essential : DropPolicy::expendable;
        count(*entry, 1);
        if (entry != entries_.begin() && !std::prev(entry)->batch.buffer) {
            entry->lost_before.add(std::prev(entry)->lost_before);
            entries_.erase(std::prev(entry));
        }
    }
    shed_at_ = frames > 0 ? now : shed_at_;
    return frames;
}

bool ShedQueue::has_room_for_essentials() const {
    return essential_bytes_ < essential_bytes_max;
}

bool ShedQueue::holds(const Flushing& flush) const {
    return std::ranges::any_of(entries_, [&](const Entry& entry) {
        return entry.essential.buffer && flush.covers(entry.info);
    });
}

} // namespace trunkline::dataplane
