#include "gateway/admin/worker_monitor.hh"

#include "gateway/clients/clients.hh"

namespace trunkline::gateway {
namespace {

constexpr Duration watch_spacing = std::chrono::milliseconds(500);

} // namespace

std::vector<std::string> WorkerMonitor::workers_stuck_for(Duration limit, Time now) const {
    std::vector<std::string> faults;
    for (unsigned worker = 0; worker < host_.config.workers; ++worker) {
        const Counter& last_tick = host_.dataplane.counters(worker).last_tick_ns;
        if (now - std::max(Time(std::chrono::nanoseconds(last_tick.get())), running_since_) >
            limit) {
            faults.push_back(std::string("worker ").append(std::to_string(worker)) + " on core " +
                             std::to_string(host_.config.worker_cores[worker]) + " is stuck");
        }
    }
    return faults;
}

// Any client can be waiting on a stuck worker, for a shard or a subscription, so all are let go.
void WorkerMonitor::watch() {
    const Time now = Clock::now();
    // If the whole process was stopped, the workers have had no more of a chance than we have.
    if (now - std::exchange(watched_at_, now) > 2 * watch_spacing) {
        running_since_ = now;
    }
    const Duration limit = std::max<Duration>(host_.config.dataplane_session_wait - watch_spacing,
                                              host_.config.link_timeout);
    const std::vector<std::string> faults = workers_stuck_for(limit, now);
    host_.clients.turn_away(faults.empty() ? "" : faults.front());
    next_watch_.set(watch_spacing, [this] { watch(); });
}

} // namespace trunkline::gateway
