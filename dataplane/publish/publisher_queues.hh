#pragma once

#include "dataplane/forward/outbound_flow.hh"
#include "dataplane/match/matcher.hh"

namespace trunkline::dataplane {

class GatewaySpool;

/// Something that waits for a disk, so that frames for it must wait too.
struct Obstacle {
    const InterestSet* interests;
    Claim weakest;                      // Of those that count.
    const GatewaySpool* only_topics_of; // Or null.

    bool operator==(const Obstacle&) const = default;
};

/// The requests of one Origin, in a queue for each publisher. next() gives the one whose turn it
/// is. A publisher waits only while something full wants a frame of its next batch: a subscription
/// anywhere, an obstacle, or the flow to a gateway. At a flow, those who wait take turns by bytes.
class PublisherQueues {
public:
    struct Request {
        unsigned from;
        std::variant<message::Publish, message::Flush> body;
        HoldDepth passed_depth = 0;
    };

    explicit PublisherQueues(FlowGroup& group);

    void push(TaskId publisher, Request request);
    void pass_holds(TaskId publisher);
    void pass_holds_of_departed();
    void remove_when_empty(TaskId publisher);
    /// Call it once the flows follow the table.
    void on_new_table();

    /// Before next(), if they may have changed or there is a new table. It takes the list.
    void set_obstacles(std::pmr::vector<Obstacle>& obstacles);
    bool has_line_at(wire::RunId run) const {
        const auto found = lines_.find(run);
        return found != lines_.end() && !found->second.waiting.empty();
    }

    /// Nothing if all must wait, or if the budget ran out.
    std::optional<Request> next(Budget& budget);

    bool has_publishers() const { return !queues_.empty(); }
    /// Of the publishers that have a request here.
    std::size_t busy_count() const { return busy_count_; }

private:
    struct Queue {
        Queue(TaskId id, std::pmr::memory_resource* memory) : publisher(id), requests(memory) {}

        const TaskId publisher;
        std::pmr::list<Request> requests;
        bool has_left = false;

        // One with requests is being screened, or else is in one of the lists or lines.
        ListHook listed;
        SetHook in_line;
        wire::RunId line = 0; // That it was in last.
        // Of its batch on that line's clock, which counts bytes: start-time fair queueing.
        std::int64_t start = 0;
        std::int64_t finish = 0;

        // How far its first request has got.
        HoldDepth depth_max = cycle_depth; // Of the holds that it has yet to be tried against.
        HoldDepth told_depth = 0;
        std::size_t obstacles_passed = 0;
        wire::RunId cleared = 0; // It need not wait for this flow, or those before it.
    };

    /// Those who wait for one flow.
    struct Line {
        IntrusiveQueue<Queue, &Queue::in_line, &Queue::start> waiting;
        std::int64_t clock = 0;
    };

    enum class Verdict : std::uint8_t { goes, waits, undecided };

    Queue* take_turn();
    Queue* take_from_lines();
    void tell_depth(Queue& queue, HoldDepth depth);
    Verdict screen_holds(Queue& queue, const message::Publish& publish, Budget& budget);
    Verdict screen_obstacles(Queue& queue, const Batch& batch, Budget& budget);
    Verdict screen_flows(Queue& queue, const Batch& batch, Budget& budget);
    std::optional<bool> is_awaited(const Obstacle& obstacle, std::uint64_t question,
                                   const Batch& batch, Budget& budget);
    Request pop(Queue& queue);

    FlowGroup& group_;
    Context& context_;
    std::pmr::map<TaskId, Queue> queues_;
    std::size_t busy_count_ = 0;

    IntrusiveList<Queue, &Queue::listed> ready_;
    IntrusiveList<Queue, &Queue::listed> held_;    // By a subscription.
    IntrusiveList<Queue, &Queue::listed> blocked_; // By an obstacle.
    std::pmr::vector<Obstacle> obstacles_{context_.memory.nodes()};
    std::pmr::map<wire::RunId, Line> lines_;
    bool prefers_lines_ = false;

    Queue* screened_ = nullptr;
    Matcher matcher_;
    std::uint64_t question_ =
        0; // What the matcher was cut short at: a depth, an obstacle or a run.
};

} // namespace trunkline::dataplane
