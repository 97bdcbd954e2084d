#pragma once

#include "gateway/host.hh"

namespace trunkline::gateway {

/// Notices workers that are stuck, and lets their clients go.
class WorkerMonitor {
public:
    explicit WorkerMonitor(const Host& host) : host_(host) {}

    /// Call it once the workers run.
    void start() { watch(); }

    /// A fault for each worker that has not run for so long.
    std::vector<std::string> workers_stuck_for(Duration limit, Time now) const;

private:
    void watch();

    const Host& host_;

    Time running_since_{};
    Time watched_at_{};
    Timer next_watch_{host_.control};
};

} // namespace trunkline::gateway
