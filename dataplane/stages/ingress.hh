#pragma once

#include "dataplane/core/context.hh"

#include <bitset>
#include <deque>

namespace trunkline::dataplane {

class Publisher;

/// Gathers what this worker's clients publish into one open batch per shard. A batch leaves for the
/// shard's worker when it is full, or when the publishers have nothing more to add.
class Ingress {
public:
    explicit Ingress(Context& context);

    void on_dispatched(const message::Dispatched& dispatched);
    void on_flushed(const message::Flushed& flushed);
    void on_tick();
    bool holds_frames() const { return std::ranges::any_of(intakes_, &Intake::holds_frames); }

private:
    friend class Publisher;

    class Intake final : public Job {
    public:
        Intake(Context& context, std::uint16_t shard);

        MutableBytes extend(std::size_t size) {
            if (!open_ || open_->room() < size || open_->size + size > batch_bytes_max_) {
                if (!make_room(size)) {
                    return {};
                }
            }
            wake();
            return open_->extend(size);
        }

        /// False if the shard's worker must catch up first.
        bool seal();
        bool send_alone(wire::BufferRef& frame);
        void on_dispatched(std::size_t batch_bytes_max);
        bool holds_frames() const { return open_ || undispatched_ > 0; }

        WaitList publishers;

    private:
        void run() override { seal(); }
        bool make_room(std::size_t size);
        void send(wire::BufferRef frames);

        Context& context_;
        std::uint16_t shard_;
        wire::BufferRef open_;
        std::size_t batch_bytes_max_ = wire::payload_bytes_max; // One frame may be larger.
        std::size_t last_size_ = 0;
        unsigned undispatched_ = 0;
    };

    Context& context_;
    std::deque<Intake> intakes_;
    WaitList memory_waiters_;
    std::pmr::map<TaskId, Publisher*> flushing_;
    std::size_t gathering_bytes_ = 0;
};

/// One client's way in. A call that fails for want of room wakes the client's job when it is worth
/// trying again. Frames must be valid: the edge has checked them.
class Publisher {
public:
    Publisher(Ingress& ingress, TaskId id, Job& job) : ingress_(ingress), id_(id), job_(job) {}

    /// Room for a frame of at most wire::payload_bytes_max, to be filled before the job returns.
    MutableBytes append(std::int32_t key_hash, std::size_t frame_bytes) {
        const std::uint16_t shard = wire::shard_of(key_hash, ingress_.context_.settings.shards);
        const MutableBytes room = ingress_.intakes_[shard].extend(frame_bytes);
        note_attempt(shard, !room.empty());
        return room;
    }

    /// Buffers for one frame of any size, to be filled at leisure; or null. The whole frame is
    /// gathered before it enters a flow, so that a slow client holds up no other.
    wire::Buffer* begin_frame(std::size_t frame_bytes);
    bool end_frame();

    /// Asks that all published so far be confirmed. One flush runs at a time.
    bool begin_flush();
    bool is_flushing() const { return flush_.has_value(); }
    std::optional<message::Flushed> take_flush_result();

    /// On the worker, when the client goes.
    void close();

private:
    friend class Ingress;

    struct Unconfirmed {
        std::bitset<wire::shards_max> shards;
        Time since = never;
    };
    struct Flush {
        Unconfirmed covered;
        std::size_t answers_due;
        message::Flushed result;
    };

    void note_attempt(std::uint16_t shard, bool succeeded) {
        if (succeeded) {
            job_.stop_waiting();
            unconfirmed_.shards[shard] = true;
            unconfirmed_.since = std::min(unconfirmed_.since, ingress_.context_.now);
        } else {
            ingress_.intakes_[shard].publishers.add(job_);
        }
    }

    Ingress& ingress_;
    TaskId id_;
    Job& job_;
    wire::BufferRef gathering_;
    std::size_t gathering_bytes_ = 0;
    Unconfirmed unconfirmed_;
    std::optional<Flush> flush_;
};

} // namespace trunkline::dataplane
