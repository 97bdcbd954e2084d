#include "dataplane/publish/batcher.hh"

namespace trunkline::dataplane {
namespace {

/// One for the shard's worker to work on, and the next.
constexpr unsigned undispatched_max = 2;
constexpr std::size_t growth_factor = 8;

/// One poll's frames, spread over many shards, make bundles that cost twice as much for each byte.
constexpr std::size_t worthwhile_bytes = 48 * kib;
constexpr unsigned polls_waited_max = 8;

/// After a pause a publisher starts with small batches, so that many who are all held at once do
/// not take their tenant's memory.
constexpr Duration pause_min = std::chrono::milliseconds(100);
constexpr std::size_t first_batch_bytes_max = 16 * kib;

} // namespace

Batcher::Batcher(Ingress& ingress, Job& client, TaskId publisher, TenantQuota& quota,
                 wire::FlowLabel label)
    : Job(ingress.context_.scheduler), ingress_(ingress), context_(ingress.context_),
      client_(client), publisher_(publisher), quota_(quota), label_(label),
      batch_bytes_max_(first_batch_bytes_max) {}

void Batcher::run() {
    assert(open_ || !awaits_backlog_);
    if (awaits_backlog_ && open_->size < worthwhile_bytes && polls_waited_++ < polls_waited_max) {
        yield();
    } else if (undispatched_ < undispatched_max) {
        send_open();
    }
}

// A batch is held until it is acknowledged, so its buffer should be about its size. The last
// batch's size is the first guess, and a wrong one costs a short copy.
bool Batcher::make_room(std::size_t size) {
    if (open_ && open_->size + size > batch_bytes_max_ && !seal()) {
        return false;
    }
    if (!open_ && undispatched_ == 0 && context_.now - dispatched_at_ > pause_min) {
        batch_bytes_max_ = first_batch_bytes_max;
    }
    const Bytes gathered = open_ ? open_->bytes() : Bytes{};
    const std::size_t guess = std::max({size, last_size_, growth_factor * gathered.size()});
    const std::size_t capacity =
        std::max(std::min(guess, batch_bytes_max_), gathered.size() + size);
    BufferRef larger = quota_.admits(capacity, label_.tier)
                           ? quota_.charge(quota_.pool().allocate(capacity), label_.tier)
                           : nullptr;
    if (!larger) {
        ingress_.memory_waiters_.add(client_);
        return false;
    }
    store(larger->extend(gathered.size()).data(), gathered);
    open_ = std::move(larger);
    return true;
}

bool Batcher::has_turn() {
    is_client_waiting_ = undispatched_ >= undispatched_max;
    return !is_client_waiting_;
}

bool Batcher::seal() {
    if (open_ && !has_turn()) {
        return false;
    }
    send_open();
    return true;
}

void Batcher::send_open() {
    if (!open_) {
        return;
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
}

// One turn covers the open batch and this frame.
bool Batcher::send_alone(BufferRef& frame) {
    if (!has_turn()) {
        return false;
    }
    send_open();
    large_bytes_ += chain_size(frame.get());
    send(std::exchange(frame, nullptr));
    return true;
}

void Batcher::close() {
    send_open();
    post(message::Leave{label_, publisher_});
}

void Batcher::post(Message&& message) {
    context_.mailbox.post(context_.settings.owner_of(label_.shard), std::move(message));
}

void Batcher::send(BufferRef frames) {
    ++undispatched_;
    ++ingress_.undispatched_;
    context_.last_frames_at = context_.now;
    Batch batch = *Batch::of(std::move(frames));
    context_.counters.published.frames.add(batch.frames);
    context_.counters.published.bytes.add(batch.body_bytes);
    post(message::Publish{label_, publisher_, std::move(batch), context_.now, passes_holds_});
}

void Batcher::let_pass_holds(bool passes) {
    if (!std::exchange(passes_holds_, passes) && passes && undispatched_ > 0) {
        post(message::PassHolds{label_, publisher_});
    }
}

void Batcher::on_dispatched(const message::Dispatched& dispatched) {
    assert(undispatched_ > 0);
    large_bytes_ = --undispatched_ > 0 ? large_bytes_ : 0;
    batch_bytes_max_ = dispatched.batch_bytes_max;
    dispatched_at_ = context_.now;
    hold_depth_ = dispatched.depth;
    if (std::exchange(is_client_waiting_, false)) {
        client_.wake();
    }
    if (open_) {
        wake();
    }
}

HoldDepth Batcher::hold_depth() const {
    return undispatched_ > 0 || context_.now - dispatched_at_ < pause_min ? hold_depth_ : 0;
}

} // namespace trunkline::dataplane
