#include "dataplane/runtime/worker.hh"

#include "base/os/thread.hh"
#include "dataplane/runtime/idle_strategy.hh"
#include "tls/pools.hh"

#include <sys/eventfd.h>
#include <sys/prctl.h>

namespace trunkline::dataplane {
namespace {

using namespace std::chrono_literals;

/// A DPDK port gives no interrupt, so the worker naps: the longer it has been quiet, the longer.
constexpr Duration nap_min = 50us;
constexpr Duration nap_max = 4ms;
constexpr Duration idle_nap_max = 6ms;
constexpr int quiet_time_per_nap = 4;

constexpr std::size_t commands_per_poll_max = 16;
constexpr unsigned long timer_slack_ns = 1000;

/// The highest of the samples of this period and the last, so that no scrape misses one.
class Peak {
public:
    Duration add(Duration sample, Time now) {
        if (now >= ends_at_) {
            ends_at_ = now + 30s;
            last_ = std::exchange(current_, {});
        }
        current_ = std::max(current_, sample);
        return std::max(current_, last_);
    }

private:
    Duration current_{};
    Duration last_{};
    Time ends_at_{};
};

} // namespace

Worker::Worker(const Settings& settings, unsigned index, WorkerQueues& worker_queues,
               int report_signal)
    : pipeline_(settings, index, worker_queues, *this),
      reporter_(reports_, pipeline_.context().memory.nodes()), report_signal_(report_signal) {}

void Worker::start(unsigned core, std::vector<nic::dpdk::Queue*> queues) {
    queues_ = std::move(queues);
    const CoreVisit visit(core);
    thread_ = std::thread([this] {
        name_this_thread("worker-" + std::to_string(pipeline_.context().worker));
        ::prctl(PR_SET_TIMERSLACK, timer_slack_ns);
        tls::stock_thread_local_pool();
        uring_.enter_thread();
        for (nic::dpdk::Queue* queue : queues_) {
            queue->enter_thread();
        }
        loop();
        for (nic::dpdk::Queue* queue : queues_) {
            queue->leave_thread();
        }
    });
}

void Worker::stop() {
    if (thread_.joinable()) {
        should_stop_.store(true);
        uring_.interrupt();
        thread_.join();
    }
}

// With the fence in rest(): either this sees the flag, or the worker sees the work.
void Worker::wake() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (is_asleep_.load(std::memory_order_relaxed) && is_asleep_.exchange(false)) {
        uring_.interrupt();
    }
}

void Worker::loop() {
    Context& context = pipeline_.context();
    Time now = Clock::now();
    IdleStrategy strategy;
    Peak longest_turn;
    context.scheduler.use_clock();
    while (!should_stop_.load(std::memory_order_relaxed)) {
        const bool worked = poll(now) > 0;
        const Time began = std::exchange(now, Clock::now());
        context.counters.longest_turn_ns.set(longest_turn.add(now - began, now) / 1ns);
        if (worked) {
            context.counters.busy_ns.add((now - began) / 1ns);
            strategy.note_work(now - began, now);
            continue;
        }
        context.counters.spin_ns.add((now - began) / 1ns);
        const IdleStrategy::Choice choice =
            context.settings.busy_poll ? IdleStrategy::Choice::spin
                                       : strategy.choose(now - began, now, context.last_frames_at);
        if (choice == IdleStrategy::Choice::yield) {
            ::sched_yield();
            const Time yielded_at = std::exchange(now, Clock::now());
            context.counters.spin_ns.add((now - yielded_at) / 1ns);
            strategy.note_yield(now - yielded_at, now);
        } else if (choice == IdleStrategy::Choice::sleep) {
            rest(now, strategy.quiet_time(now));
            now = Clock::now();
        }
    }
}

std::size_t Worker::poll(Time now) {
    std::size_t work = uring_.poll() + run_commands(now);
    for (nic::dpdk::Queue* queue : queues_) {
        work += queue->receive(now);
    }
    work += pipeline_.poll(now);
    for (nic::dpdk::Queue* queue : queues_) {
        work += queue->transmit(now);
    }
    has_unsent_ = pipeline_.context().mailbox.flush();
    has_unsent_ |= pipeline_.context().store.flush();
    if (reporter_.flush()) {
        ::eventfd_write(report_signal_, 1);
    }
    has_unsent_ |= reporter_.backlog() > 0;
    return work;
}

std::size_t Worker::run_commands(Time now) {
    std::size_t count = 0;
    for (Command* command = nullptr; count < commands_per_poll_max && commands_.try_pop(command);
         ++count) {
        pipeline_.context().now = now;
        pipeline_.execute(*command);
        reporter_.send(command);
    }
    return count;
}

void Worker::rest(Time now, Duration quiet_for) {
    Time until = pipeline_.next_tick();
    if (has_unsent_ || std::ranges::any_of(queues_, &nic::dpdk::Queue::needs_polling)) {
        // With no frames about, each wake-up is for an echo, and the naps can grow at once.
        const Duration nap = pipeline_.is_idle()
                                 ? std::min(2 * quiet_for, idle_nap_max)
                                 : std::min(quiet_for / quiet_time_per_nap, nap_max);
        until = std::min(until, now + std::max(nap, nap_min));
    }
    pipeline_.context().pollers.prepare_to_sleep();
    is_asleep_.store(true, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (nic::dpdk::Queue* queue : queues_) {
        until = std::min(until, queue->next_deadline());
    }
    if (until > now && !pipeline_.has_work() && commands_.depth() == 0) {
        pipeline_.context().counters.sleeps.add();
        uring_.sleep(until - now);
    }
    is_asleep_.store(false, std::memory_order_relaxed);
}

} // namespace trunkline::dataplane
