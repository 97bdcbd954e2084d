#pragma once

#include "dataplane/commands.hh"
#include "dataplane/deliver/subscriptions.hh"
#include "dataplane/forward/inbound_flows.hh"
#include "dataplane/forward/relay.hh"
#include "dataplane/publish/origin.hh"
#include "dataplane/publish/publisher.hh"
#include "dataplane/queue/intake.hh"
#include "dataplane/runtime/task.hh"

namespace trunkline::dataplane {

class Lane;

/// All of one worker's forwarding. It is told the time, and touches no socket and no thread.
///
///     Publisher -> Batcher -> Origin -> OutboundFlow -> LaneScheduler -> Lane ~~~> Lane
///                               |                            ^                      |
///                               |                            +------- Relay <-------+
///                               v                                                   |
///     Subscriber <- Inbox <- Fanout <-------------------------------- InboundFlows -+
///
/// Batcher, Fanout, LaneScheduler and a lane's arrivals can each cross to another worker. Frames
/// for queues go from a Batcher to the Intake, and their Queue deals them through the Exchange.
class Pipeline final : private MessageHandler {
public:
    Pipeline(const Settings& settings, unsigned worker, WorkerQueues& worker_queues,
             NoticeSink& notices);

    /// Handles messages, runs the jobs that are ready, and then the timers. Returns the work done.
    std::size_t poll(Time now);
    bool has_work() const {
        return context_.scheduler.has_work() || context_.mailbox.has_messages() ||
               context_.store.has_answers();
    }

    /// True if no frame has come by for a while. Ticks are then further apart.
    bool is_idle() const { return last_tick_ - context_.last_frames_at > idle_after; }
    Time next_tick() const {
        return std::clamp(timers_.empty() ? never : timers_.begin()->ticks_at_,
                          last_tick_ + tick_interval,
                          last_tick_ + (is_idle() ? idle_tick_interval_ : tick_interval));
    }

    void execute(Command& command);

    /// Takes `table`, and leaves the old one in its place to be freed elsewhere.
    void install(std::shared_ptr<const ForwardingTable>& table);

    void adopt(Task& task);
    void plan_tick(Task& task);
    void add_lane(Lane& lane);
    void remove_lane(Lane& lane);
    void echo(TaskId lane, EchoRequest request);
    void on_arrival(wire::Bundle bundle);

    /// True if a stop now would lose frames that were published here.
    bool holds_unstored_frames() const;
    bool holds_frames() const;
    bool holds_frames_for(wire::RunId destination) const;

    Context& context() { return context_; }
    const Context& context() const { return context_; }
    Ingress& ingress() { return ingress_; }
    Journal& journal() { return journal_; }
    const Queues& queues() const { return queues_; }
    Subscriptions& subscriptions() { return subscriptions_; }

private:
    static constexpr Duration tick_interval = std::chrono::milliseconds(20);
    static constexpr Duration idle_after = std::chrono::seconds(2);

    void handle(unsigned from, Message&& message) override;
    void take_dealings(const message::Dealings& dealings);
    void route(wire::Bundle bundle);
    void end_leg(const wire::BundleView& view, const wire::Leg& leg, BufferRef payload);
    void transmit(unsigned from, message::Transmit&& transmit);
    Origin& origin_of(wire::FlowLabel label) {
        return origins_.try_emplace(label, context_, fanout_, queues_, lane_scheduler_, label)
            .first->second;
    }
    void tick();
    void tick(Task& task);
    void execute(Task& task, const command::ToTask::Body& body);
    void resume_queue(const command::ResumeQueue& resume);
    void check_drained(command::CheckDrained& check);

    /// True once the subscriptions have all that had arrived here at the first call.
    bool catch_up();

    Context context_;
    std::shared_ptr<const ForwardingTable> table_;
    Ingress ingress_;
    LaneScheduler lane_scheduler_;
    Fanout fanout_;
    Exchange exchange_{context_, lane_scheduler_};
    Journal journal_{context_, ingress_, exchange_};
    Queues queues_{context_, exchange_, journal_};
    Intake intake_{context_, queues_};
    std::pmr::map<wire::FlowLabel, Origin> origins_;
    InboundFlows inbound_flows_;
    Relay relay_;
    Subscriptions subscriptions_;
    std::pmr::map<TaskId, Lane*> lanes_;
    IntrusiveList<Task, &Task::ticking_> ticking_;
    IntrusiveQueue<Task, &Task::timer_, &Task::ticks_at_> timers_; // The others.
    enum class Checkpoint : std::uint8_t {
        nothing,
        inbound_flows,
        fanout
    } checkpoint_ = Checkpoint::nothing;
    Time last_tick_{};
    Duration idle_tick_interval_ =
        std::clamp(context_.settings.link_timeout / 12, tick_interval, 12 * tick_interval);
};

} // namespace trunkline::dataplane
