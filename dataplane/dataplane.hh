#pragma once

#include "base/os/descriptor.hh"
#include "dataplane/notices.hh"
#include "dataplane/settings.hh"

#include <functional>

namespace trunkline::nic::dpdk {
class Port;
}
namespace trunkline::nic::uring {
class IoUring;
}

namespace trunkline::dataplane {

class WorkerQueues;
class Pipeline;
class Task;

/// The workers, as the control core sees them. Unless a method says otherwise, only the control
/// core's thread may call it.
class Dataplane {
public:
    using Done = std::function<void()>;

    /// One core for each worker.
    Dataplane(const Settings& settings, std::vector<unsigned> cores);
    ~Dataplane();

    /// The ports must outlive this object.
    void start(const std::vector<nic::dpdk::Port*>& ports);
    void stop();

    /// Runs `work` on a worker and then `done` here. Both are freed here too, with all they hold.
    void submit(unsigned worker, std::function<void(Pipeline&)> work, Done done = {});
    void submit_to_all(const std::function<void(Pipeline&)>& work, Done done = {});

    /// True if the worker is far behind with its commands. What can be left out then should be.
    bool is_congested(unsigned worker) const;

    /// `done` runs when every worker forwards by the new table.
    void install(const std::shared_ptr<const ForwardingTable>& table, Done done);

    /// Gives each worker the part that Settings::take_limits() names. settings() stays as it was.
    void set_limits(const Settings& settings);

    /// Hands a task to the worker that it was built for. `retired` runs before it is freed.
    void adopt(std::shared_ptr<Task> task, std::function<void(const Task&)> retired);
    void close(TaskId id, std::string reason);

    /// Runs `work` on a task's worker, unless the task has retired. It may have been closed.
    void submit_to(TaskId id, std::function<void(Task&)> work);

    /// To a client's connection, or at most wire::payload_bytes_max to a lane. False if it has
    /// ended. A lane may still lose it; a client that cannot get it is closed. The caller bounds
    /// them.
    bool send_control_record(TaskId id, std::string bytes);

    /// Copies a buffer that a worker's notice points to, and gives it back.
    std::string take_text(unsigned worker, Buffer* buffer);

    /// An eventfd. When it is readable, call take_reports().
    int report_signal() const { return report_signal_.get(); }
    void take_reports(const std::function<void(unsigned worker, const Notice&)>& on_notice);

    // Any thread may use these, to build a task or to read counters.
    const Settings& settings() const { return settings_; }
    TaskId new_task_id() { return ++last_task_id_; }
    Pipeline& pipeline(unsigned worker) const;
    nic::uring::IoUring& ring(unsigned worker) const;
    std::size_t queue_depth(unsigned worker) const;
    void wake(unsigned worker) const;

private:
    struct Slot;
    struct Adopted {
        std::shared_ptr<Task> task;
        unsigned worker;
        std::function<void(const Task&)> retired;
    };

    void retire(TaskId id);

    Settings settings_;
    std::vector<unsigned> cores_;
    Descriptor report_signal_;
    std::unique_ptr<WorkerQueues> queues_;
    std::vector<std::unique_ptr<Slot>> slots_;
    std::map<TaskId, Adopted> tasks_;
    std::atomic<TaskId> last_task_id_{0};
};

} // namespace trunkline::dataplane
