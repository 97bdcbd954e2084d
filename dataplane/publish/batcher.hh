#pragma once

#include "dataplane/runtime/context.hh"

namespace trunkline::dataplane {

/// Gathers the frames of one tenant, shard and tier into batches. Publishers write into extend().
/// A batch leaves for the shard's worker when it is full, or when they have nothing more to add.
class Batcher final : public Job {
public:
    Batcher(Context& context, TenantQuota& quota, wire::FlowLabel label)
        : Job(context.scheduler), context_(context), quota_(quota), label_(label) {}

    /// `has_backlog` says that the publisher has more than it can add in one poll.
    MutableBytes extend(std::size_t size, bool has_backlog) {
        if (!open_ || open_->room() < size || open_->size + size > batch_bytes_max_) {
            if (!make_room(size)) {
                return {};
            }
        }
        awaits_backlog_ |= has_backlog;
        wake();
        return open_->extend(size);
    }

    /// False if the shard's worker must catch up first.
    bool seal();
    bool send_alone(BufferRef& frame);
    void on_dispatched(std::size_t batch_bytes_max);
    bool holds_frames() const { return open_ || undispatched_ > 0; }

    WaitList publishers;

private:
    void run() override;
    bool make_room(std::size_t size);
    void send(BufferRef frames);

    Context& context_;
    TenantQuota& quota_;
    wire::FlowLabel label_;
    BufferRef open_;
    std::size_t batch_bytes_max_ = wire::payload_bytes_max; // One frame may be larger.
    std::size_t last_size_ = 0;
    unsigned undispatched_ = 0;
    bool awaits_backlog_ = false;
    unsigned polls_waited_ = 0;
};

} // namespace trunkline::dataplane
