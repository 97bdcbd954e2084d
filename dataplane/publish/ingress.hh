#pragma once

#include "dataplane/runtime/context.hh"

namespace trunkline::dataplane {

class Publisher;

/// This worker's publishers. It passes them what the shards' workers answer.
class Ingress {
public:
    explicit Ingress(Context& context) : context_(context), publishers_(context.memory.nodes()) {}

    void on_held(const message::Held& held);
    void on_dispatched(const message::Dispatched& dispatched);
    void on_flushed(const message::Flushed& flushed);
    /// Nothing announces that memory has come free, so those who lacked it look again now.
    void on_tick() { memory_waiters_.release_all(); }

    bool holds_frames() const;

private:
    friend class Batcher;
    friend class Publisher;

    /// Null if it has gone.
    Publisher* find(TaskId id) const;

    Context& context_;
    std::pmr::map<TaskId, Publisher*> publishers_;
    std::size_t undispatched_ = 0; // Batches, of those who have gone too.
    WaitList memory_waiters_;
};

} // namespace trunkline::dataplane
