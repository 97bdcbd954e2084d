#include "dataplane/stages/ingress.hh"

namespace trunkline::dataplane {
namespace {

/// One for the shard's worker to work on, and the next.
constexpr unsigned undispatched_max = 2;
constexpr std::size_t growth_factor = 8;

} // namespace

Ingress::Ingress(Context& context) : context_(context), flushing_(context.memory.nodes()) {
    for (std::uint16_t shard = 0; shard < context.settings.shards; ++shard) {
        intakes_.emplace_back(context, shard);
    }
}

void Ingress::on_dispatched(const message::Dispatched& dispatched) {
    intakes_[dispatched.shard].on_dispatched(dispatched.batch_bytes_max);
}

void Ingress::on_flushed(const message::Flushed& flushed) {
    const auto found = flushing_.find(flushed.publisher);
    if (found == flushing_.end()) {
        return;
    }
    Publisher& publisher = *found->second;
    if (flushed.outcome > publisher.flush_->result.outcome) {
        publisher.flush_->result = flushed;
    }
    if (--publisher.flush_->answers_due == 0) {
        flushing_.erase(found);
        publisher.job_.wake();
    }
}

// Nothing announces that memory has come free, so those who lacked it look again now.
void Ingress::on_tick() {
    memory_waiters_.wake_all();
    for (Intake& intake : intakes_) {
        intake.publishers.wake_all();
    }
}

Ingress::Intake::Intake(Context& context, std::uint16_t shard)
    : Job(context.scheduler), context_(context), shard_(shard) {}

// A batch is held until it is acknowledged, so its buffer should be about its size. The last
// batch's size is the first guess, and a wrong one costs a short copy.
bool Ingress::Intake::make_room(std::size_t size) {
    if (open_ && open_->size + size > batch_bytes_max_ && !seal()) {
        return false;
    }
    const Bytes gathered = open_ ? open_->bytes() : Bytes{};
    const std::size_t guess = std::max({size, last_size_, growth_factor * gathered.size()});
    wire::BufferRef larger = context_.memory.published.allocate(
        std::max(std::min(guess, batch_bytes_max_), gathered.size() + size));
    if (!larger) {
        return false;
    }
    store(larger->extend(gathered.size()).data(), gathered);
    open_ = std::move(larger);
    return true;
}

bool Ingress::Intake::seal() {
    if (!open_) {
        return true;
    }
    if (undispatched_ >= undispatched_max) {
        return false;
    }
    last_size_ = open_->size;
    if (open_->capacity > std::max(4 * last_size_, kib)) {
        if (wire::BufferRef smaller = context_.memory.published.copy_of(open_->bytes())) {
            open_ = std::move(smaller);
        }
    }
    send(std::exchange(open_, nullptr));
    return true;
}

// One turn covers the open batch and this frame, or a stream of small frames would take every turn.
bool Ingress::Intake::send_alone(wire::BufferRef& frame) {
    if (undispatched_ >= undispatched_max) {
        return false;
    }
    seal();
    send(std::exchange(frame, nullptr));
    return true;
}

void Ingress::Intake::send(wire::BufferRef frames) {
    ++undispatched_;
    context_.last_frames_at = context_.now;
    Batch batch = *Batch::of(std::move(frames));
    context_.counters.published.frames.add(batch.frames);
    context_.counters.published.bytes.add(batch.body_bytes);
    context_.mail.post(context_.settings.owner_of(shard_),
                       message::Publish{shard_, std::move(batch), context_.now});
}

void Ingress::Intake::on_dispatched(std::size_t batch_bytes_max) {
    batch_bytes_max_ = batch_bytes_max;
    --undispatched_;
    // Publishers first: if this job took the room each time, a large frame would never get it.
    publishers.wake_all();
    if (open_) {
        wake();
    }
}

wire::Buffer* Publisher::begin_frame(std::size_t frame_bytes) {
    wire::BufferPool& pool = ingress_.context_.memory.published;
    // Some room is always left for frames of one bundle, whatever large ones are on their way.
    const std::size_t limit =
        pool.total_bytes() / 8 * (frame_bytes > wire::payload_bytes_max ? 4 : 5);
    if (ingress_.gathering_bytes_ + frame_bytes <= limit) {
        gathering_ = pool.allocate_chain(frame_bytes, wire::payload_bytes_max);
    }
    if (!gathering_) {
        ingress_.memory_waiters_.add(job_);
        return nullptr;
    }
    job_.stop_waiting();
    gathering_bytes_ = frame_bytes;
    ingress_.gathering_bytes_ += frame_bytes;
    return gathering_.get();
}

bool Publisher::end_frame() {
    const std::uint16_t shard =
        wire::shard_of(wire::Frame(gathering_->data).key_hash(), ingress_.context_.settings.shards);
    Ingress::Intake& intake = ingress_.intakes_[shard];
    const bool sent = intake.send_alone(gathering_);
    note_attempt(shard, sent);
    if (sent) {
        ingress_.gathering_bytes_ -= std::exchange(gathering_bytes_, 0);
    }
    return sent;
}

bool Publisher::begin_flush() {
    Context& context = ingress_.context_;
    for (std::uint16_t shard = 0; shard < context.settings.shards; ++shard) {
        if (unconfirmed_.shards[shard] && !ingress_.intakes_[shard].seal()) {
            ingress_.intakes_[shard].publishers.add(job_);
            return false;
        }
    }
    job_.stop_waiting();
    const Unconfirmed covered = std::exchange(unconfirmed_, {});
    flush_ = Flush{covered, covered.shards.count(), {id_, FlushOutcome::confirmed}};
    if (covered.shards.any()) {
        ingress_.flushing_.emplace(id_, this);
    }
    for (std::uint16_t shard = 0; shard < context.settings.shards; ++shard) {
        if (covered.shards[shard]) {
            context.mail.post(context.settings.owner_of(shard),
                              message::Flush{shard, id_, covered.since});
        }
    }
    return true;
}

std::optional<message::Flushed> Publisher::take_flush_result() {
    if (!flush_ || flush_->answers_due > 0) {
        return std::nullopt;
    }
    const Flush flush = *std::exchange(flush_, std::nullopt);
    // Those frames are still held and may yet arrive, so the next flush asks about them again.
    if (flush.result.outcome == FlushOutcome::unreachable) {
        unconfirmed_.shards |= flush.covered.shards;
        unconfirmed_.since = std::min(unconfirmed_.since, flush.covered.since);
    }
    return flush.result;
}

void Publisher::close() {
    ingress_.flushing_.erase(id_);
    flush_.reset();
    gathering_ = nullptr;
    ingress_.gathering_bytes_ -= std::exchange(gathering_bytes_, 0);
    job_.stop_waiting();
}

} // namespace trunkline::dataplane
