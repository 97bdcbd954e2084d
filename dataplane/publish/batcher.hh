#pragma once

#include "dataplane/publish/ingress.hh"

namespace trunkline::dataplane {

/// Gathers one publisher's frames of one tenant, shard and tier into batches. It writes into
/// extend(). A batch leaves for the shard's worker when it is full, or when there is nothing more
/// to add. Two may wait there, and then the publisher does.
class Batcher final : public Job {
public:
    Batcher(Ingress& ingress, Job& client, TaskId publisher, TenantQuota& quota,
            wire::FlowLabel label);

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

    // These two are false if the shard's worker must catch up first. The client is woken then.
    bool seal();
    bool send_alone(BufferRef& frame);
    /// Sends what it has, whatever waits.
    void close();

    void let_pass_holds(bool passes);
    void on_held(HoldDepth depth) { hold_depth_ = depth; }
    void on_dispatched(const message::Dispatched& dispatched);

    /// Of what it waits for, or has just passed.
    HoldDepth hold_depth() const;
    wire::FlowLabel label() const { return label_; }
    bool has_open_batch() const { return open_ != nullptr; }
    /// Of the large frames that wait at the shard's worker, or more.
    std::size_t large_bytes_waiting() const { return large_bytes_; }

private:
    void run() override;
    bool has_turn();
    bool make_room(std::size_t size);
    void send_open();
    void send(BufferRef frames);
    void post(Message&& message);

    Ingress& ingress_;
    Context& context_;
    Job& client_;
    const TaskId publisher_;
    TenantQuota& quota_;
    const wire::FlowLabel label_;

    BufferRef open_;
    std::size_t batch_bytes_max_ = 0; // One frame may be larger.
    std::size_t last_size_ = 0;
    bool awaits_backlog_ = false;
    unsigned polls_waited_ = 0;

    unsigned undispatched_ = 0;
    std::size_t large_bytes_ = 0;
    Time dispatched_at_{};
    bool is_client_waiting_ = false;
    HoldDepth hold_depth_ = 0;
    bool passes_holds_ = false;
};

} // namespace trunkline::dataplane
