#pragma once

#include "ctrl/link/links.hh"
#include "gateway/clients/clients.hh"

namespace trunkline::ctrl {

/// Judges the data path from the control core, by what workers and lanes last did.
class HealthMonitor {
public:
    HealthMonitor(const Host& host, const Links& links, Clients& clients)
        : host_(host), links_(links), clients_(clients) {}

    /// Call it once the workers run.
    void start() { watch(); }

    Health check(Time now) const;

private:
    /// A fault for each worker that has not run for so long.
    std::vector<std::string> workers_stuck_for(Duration limit, Time now) const;
    void watch();

    const Host& host_;
    const Links& links_;
    Clients& clients_;
    Time running_since_{};
    Time watched_at_{};
    Timer next_watch_{host_.control};
};

} // namespace trunkline::ctrl
