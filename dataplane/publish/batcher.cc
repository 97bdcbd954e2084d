#include "dataplane/publish/batcher.hh"

namespace trunkline::dataplane {
namespace {

/// One for the shard's worker to work on, and the next.
constexpr unsigned undispatched_max = 2;
constexpr std::size_t growth_factor = 8;

/// One poll's frames, spread over many shards, make bundles that cost twice as much for each byte.
constexpr std::size_t worthwhile_bytes = 48 * kib;
constexpr unsigned polls_waited_max = 8;

} // namespace

void Batcher::run() {
    assert(open_ || !awaits_backlog_);
    if (awaits_backlog_ && open_->size < worthwhile_bytes && polls_waited_++ < polls_waited_max) {
        yield();
    } else {
        seal();
    }
}

// A batch is held until it is acknowledged, so its buffer should be about its size. The last
// batch's size is the first guess, and a wrong one costs a short copy.
bool Batcher::make_room(std::size_t size) {
    if (open_ && open_->size + size > batch_bytes_max_ && !seal()) {
        return false;
    }
    const Bytes gathered = open_ ? open_->bytes() : Bytes{};
    const std::size_t guess = std::max({size, last_size_, growth_factor * gathered.size()});
    const std::size_t capacity =
        std::max(std::min(guess, batch_bytes_max_), gathered.size() + size);
    BufferRef larger = quota_.admits(capacity, label_.tier)
                           ? quota_.charge(quota_.pool().allocate(capacity), label_.tier)
                           : nullptr;
    if (!larger) {
        return false;
    }
    store(larger->extend(gathered.size()).data(), gathered);
    open_ = std::move(larger);
    return true;
}

bool Batcher::seal() {
    if (!open_) {
        return true;
    }
    if (undispatched_ >= undispatched_max) {
        return false;
    }
    awaits_backlog_ = false;
    polls_waited_ = 0;
    last_size_ = open_->size;
    if (open_->capacity > std::max(4 * last_size_, kib)) {
        if (BufferRef smaller = quota_.charge(quota_.pool().copy_of(open_->bytes()), label_.tier)) {
            open_ = std::move(smaller);
        }
    }
    send(std::exchange(open_, nullptr));
    return true;
}

// One turn covers the open batch and this frame, or a stream of small frames would take every turn.
bool Batcher::send_alone(BufferRef& frame) {
    if (undispatched_ >= undispatched_max) {
        return false;
    }
    seal();
    send(std::exchange(frame, nullptr));
    return true;
}

void Batcher::send(BufferRef frames) {
    assert(undispatched_ <= undispatched_max); // send_alone() may go one past it.
    ++undispatched_;
    context_.last_frames_at = context_.now;
    Batch batch = *Batch::of(std::move(frames));
    context_.counters.published.frames.add(batch.frames);
    context_.counters.published.bytes.add(batch.body_bytes);
    context_.mailbox.post(context_.settings.owner_of(label_.shard),
                          message::Publish{label_, std::move(batch), context_.now});
}

void Batcher::on_dispatched(std::size_t batch_bytes_max) {
    batch_bytes_max_ = batch_bytes_max;
    assert(undispatched_ > 0);
    --undispatched_;
    // Publishers first: if this job took the room each time, a large frame would never get it.
    publishers.wake_all();
    if (open_) {
        wake();
    }
}

} // namespace trunkline::dataplane
