#pragma once

#include "base/os/descriptor.hh"
#include "dataplane/commands.hh"
#include "dataplane/runtime/task.hh"

#include <functional>

namespace trunkline::nic::dpdk {
class Port;
}

namespace trunkline::dataplane {

/// The workers, as the control core sees them. Unless a method says otherwise, only the control
/// core's thread may call it.
class Dataplane {
public:
    /// One core for each worker.
    Dataplane(const Settings& settings, std::vector<unsigned> cores);
    ~Dataplane();

    /// The ports must outlive this object.
    void start(const std::vector<nic::dpdk::Port*>& ports);
    void stop();

    /// Before start(): lets subscriptions to global.event ask for advertisements by their
    /// selectors.
    void set_advert_rule(AdvertRule rule);

    /// After stop(): true if frames that were published here have not been acknowledged.
    bool holds_unstored_frames() const;
    /// The same: how many queued frames were not persistent, and end with the run.
    std::uint64_t queued_in_memory() const;

    /// `done` runs here, with what comes back. Each worker carries out its commands in order.
    void send(unsigned worker, Command command, std::function<void(Command&)> done = {});
    void broadcast(const Command& command, std::function<void(std::span<const Command>)> done = {});

    /// False if the task has retired.
    bool send_to_task(TaskId id, command::ToTask::Body body);

    /// True if the worker is far behind with its commands. What can be left out then should be.
    bool is_congested(unsigned worker) const;

    /// Gives each worker the part that Settings::take_limits() names. settings() stays as it was.
    void set_limits(const Settings& settings);

    /// Hands a task to the worker that it was built for. `retired` runs before it is freed.
    void adopt(std::shared_ptr<Task> task, std::function<void(const Task&)> retired);

    /// Copies a buffer that a worker's notice points to, and gives it back.
    std::string take_text(unsigned worker, Buffer* buffer);

    /// An eventfd. When it is readable, call take_reports().
    int report_signal() const { return report_signal_.get(); }
    void take_reports(const std::function<void(unsigned worker, const Notice&)>& on_notice);

    // Any thread may use these, to build a task or to read counters.
    const Settings& settings() const { return settings_; }
    TaskId new_task_id() { return ++last_task_id_; }
    Placement place(unsigned worker);
    const WorkerCounters& counters(unsigned worker) const;
    const Memory& memory(unsigned worker) const;
    std::size_t queue_depth(unsigned worker) const;
    void wake(unsigned worker) const;
    /// For a StoreServer, which must stop before this object goes.
    WorkerQueues& queues() const { return *queues_; }

private:
    struct Slot;
    struct Adopted {
        std::shared_ptr<Task> task;
        unsigned worker;
        std::function<void(const Task&)> retired;
    };

    void retire(TaskId id);
    Pipeline& pipeline(unsigned worker) const;

    Settings settings_;
    std::vector<unsigned> cores_;
    Descriptor report_signal_;
    std::unique_ptr<WorkerQueues> queues_;
    std::vector<std::unique_ptr<Slot>> slots_;
    std::map<TaskId, Adopted> tasks_;
    std::atomic<TaskId> last_task_id_{0};
};

} // namespace trunkline::dataplane
