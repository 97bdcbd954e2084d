#pragma once

#include "dataplane/runtime/context.hh"

#include <any>

namespace trunkline::nic::uring {
class IoUring;
}

namespace trunkline::dataplane {

class Pipeline;

/// Where a new task is to run, and its id.
struct Placement {
    Pipeline& pipeline;
    TaskId id;
    nic::uring::IoUring& uring;
};

/// A job with a life of its own, such as a lane or a client's connection.
///
/// It is built and freed off the worker, so that the worker never calls the allocator. It belongs
/// to the worker from Pipeline::adopt() until the notice that it has retired.
class alignas(cache_line_bytes) Task : public Job {
public:
    using Reason = FixedString<250>;

    Task(Pipeline& pipeline, TaskId id);

    TaskId id() const { return id_; }
    unsigned worker() const { return context().worker; }

    /// Begins to end the task. The first reason is kept.
    void close(std::string_view reason);

    /// For the control core, once the task has retired.
    std::string_view close_reason() const { return close_reason_.view(); }
    /// Why the gateway ended a client's connection, if it did.
    std::optional<Eviction> eviction() const { return eviction_; }

protected:
    void note_eviction(Eviction cause) {
        eviction_ = cause;
        context().counters.evictions[cause].add();
    }
    bool is_open() const { return state_ == State::open; }
    Pipeline& pipeline() const { return pipeline_; }
    Context& context() const;

private:
    friend class Pipeline;

    virtual void start() = 0;
    virtual void serve() = 0;
    virtual void tick() {}
    /// When it next needs a tick, as asked after each tick and each turn. Nothing, if it always
    /// needs every one.
    virtual std::optional<Time> tick_due() const { return std::nullopt; }

    /// Sends the control core's bytes, in turn with the data. `record` is null if memory is short.
    // NOLINTNEXTLINE(performance-unnecessary-value-param): the overrides keep it.
    virtual void send_control_record(BufferRef /*record*/) {}

    /// The gateway is stopping. The task takes in no more frames than it must, and finishes with
    /// those that it has.
    virtual void drain() {}

    /// For command::Custom.
    virtual void on_command(const std::any& /*command*/) {}

    /// Gives back all that it took from the worker, and closes its stream.
    virtual void stop() = 0;

    /// After stop(). The task must be woken when this turns true.
    virtual bool is_released() const = 0;

    void run() final;

    Pipeline& pipeline_;
    TaskId id_;
    ListHook ticking_;
    SetHook timer_;
    Time ticks_at_ = never;
    Reason close_reason_;
    std::optional<Eviction> eviction_;
    enum class State : std::uint8_t { open, closing, stopped } state_ = State::open;
};

} // namespace trunkline::dataplane
