#pragma once

#include "dataplane/runtime/channel.hh"
#include "dataplane/runtime/pipeline.hh"
#include "nic/dpdk/queue.hh"
#include "nic/uring/io_uring.hh"

#include <atomic>
#include <thread>

namespace trunkline::dataplane {

using Report = std::variant<Command*, Notice>;

/// A pinned thread that polls its io_uring, its DPDK queues and its pipeline in turn.
class Worker final : private NoticeSink {
public:
    /// `report_signal` is an eventfd, written when there are reports.
    Worker(const Settings& settings, unsigned index, WorkerQueues& worker_queues,
           int report_signal);

    /// With its queue of each DPDK port.
    void start(unsigned core, std::vector<nic::dpdk::Queue*> queues);
    void stop();

    /// Ends the worker's sleep, if it sleeps. Any thread may call it, after giving it work.
    void wake();

    // The control core's ends of the two channels.
    Channel<Command*>& commands() { return commands_; }
    Channel<Report>& reports() { return reports_; }

    nic::uring::IoUring& uring() { return uring_; }
    Pipeline& pipeline() { return pipeline_; }

private:
    void loop();
    std::size_t poll(Time now);
    std::size_t run_commands(Time now);
    void rest(Time now, Duration quiet_for);

    void notify(const Notice& notice) override { reporter_.send(notice); }
    bool is_congested() const override { return reporter_.backlog() > 0; }

    nic::uring::IoUring uring_;
    std::vector<nic::dpdk::Queue*> queues_;
    Pipeline pipeline_;
    Channel<Command*> commands_;
    Channel<Report> reports_;
    Sender<Report> reporter_;
    int report_signal_;
    bool has_unsent_ = false; // A channel was full.

    alignas(cache_line_bytes) std::atomic<bool> is_asleep_{false};
    std::atomic<bool> should_stop_{false};
    std::thread thread_;
};

} // namespace trunkline::dataplane
