#pragma once

#include "dataplane/queue/queues.hh"

namespace trunkline::dataplane {

/// Takes publishers' batches of the tier `queue`, as an Origin takes the others, and puts their
/// frames into the queues. A publisher waits only while the queue of its next frame is full.
class Intake final : public Job {
public:
    Intake(Context& context, Queues& queues)
        : Job(context.scheduler), context_(context), queues_(queues),
          senders_(context.memory.nodes()) {}

    void on_publish(unsigned from, message::Publish&& publish);
    void on_flush(unsigned from, const message::Flush& flush);
    void on_pass_holds(const message::PassHolds& pass);
    void on_leave(unsigned from, const message::Leave& leave);
    /// True if a stop now would lose persistent frames.
    bool holds_frames() const;

private:
    using Key = std::pair<TaskId, wire::FlowLabel>;

    struct Sender {
        explicit Sender(std::pmr::memory_resource* memory) : requests(memory) {}

        Key key;
        unsigned worker = 0;
        std::pmr::list<std::variant<message::Publish, message::Flush>> requests;
        std::uint32_t offset = 0;      // In the first of them.
        std::uint64_t last_append = 0; // As QueueTotals counts them.
        bool has_lost_frames = false;  // Since its last flush.
        bool has_left = false;
        ListHook busy;
    };

    void run() override;
    Sender& enter(unsigned from, Key key);
    bool take(Sender& sender, const message::Publish& publish);
    bool take(Sender& sender, const message::Flush& flush);

    Context& context_;
    Queues& queues_;
    std::pmr::map<Key, Sender> senders_;
    IntrusiveList<Sender, &Sender::busy> busy_;
};

} // namespace trunkline::dataplane
