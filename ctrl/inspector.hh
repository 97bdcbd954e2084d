#pragma once

#include "ctrl/health_monitor.hh"
#include "ctrl/mesh_driver.hh"

namespace trunkline::ctrl {

/// Takes copies of the gateway's state on the control core, for the setup thread to render.
class Inspector {
public:
    Inspector(const Host& host, MeshDriver& driver, const Clients& clients,
              const HealthMonitor& health)
        : host_(host), driver_(driver), clients_(clients), health_(health) {}

    /// On the control core, which is also where `done` runs.
    void take_status(std::function<void(Status)> done);
    void take_health(const std::function<void(Health)>& done) { done(health_.check(Clock::now())); }

    /// The same, with the JSON rendered elsewhere meanwhile.
    using Rendered = std::function<void(std::string json)>;
    void render_status(Rendered done);
    void render_status_for(const Principal& asker, Rendered done); // Without other tenants' parts.
    void render_network_state(Rendered done);
    void render_elsewhere(std::function<std::string()> render, Rendered done);

private:
    using Backlogs = std::vector<dataplane::Backlog>;

    Status status_with(const Backlogs& backlogs) const;

    const Host& host_;
    MeshDriver& driver_;
    const Clients& clients_;
    const HealthMonitor& health_;
    const Time started_at_ = Clock::now();
};

} // namespace trunkline::ctrl
