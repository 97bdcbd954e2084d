#pragma once

#include "ctrl/control_core.hh"
#include "gateway/admin/health_monitor.hh"

namespace trunkline::ctrl {

/// Takes copies of the gateway's state on the control core, for the setup thread to render.
class StatusCollector {
public:
    StatusCollector(const Host& host, ControlCore& driver, const Clients& clients,
                    const HealthMonitor& health)
        : host_(host), driver_(driver), clients_(clients), health_(health) {}

    /// On the control core, which is also where `done` runs.
    void take_status(std::function<void(Status)> done) { take_status_of({}, std::move(done)); }
    void take_health(const std::function<void(Health)>& done);
    void take_overview(std::function<void(Overview)> done);

    /// The same, with the JSON rendered elsewhere meanwhile.
    using Rendered = std::function<void(std::string json)>;
    void render_status(Rendered done) { render_status_of({}, std::move(done)); }
    void render_status_of(std::optional<std::string> only_tenant, Rendered done);
    void render_network_state(Rendered done);
    void render_elsewhere(std::function<std::string()> render, Rendered done);

    /// For a rendering that a client asks for. Null, after telling `done`, if the tenant has too
    /// many under way.
    Rendered take_turn(const std::string& tenant, const Answered& done);

    /// Lets another part of the gateway add to each status. With a tenant, only what that may see.
    using Describe = std::function<void(Status&, const std::optional<std::string>& only_tenant)>;
    void add(Describe describe) { describers_.push_back(std::move(describe)); }

    /// The same for each look at the gateway's health.
    using Check = std::function<void(Health&)>;
    void add(Check check) { checks_.push_back(std::move(check)); }

private:
    using Backlogs = std::vector<dataplane::Backlog>;

    void gather_backlogs(std::function<void(Backlogs)> done);
    Status::Subscription subscription_of(const dataplane::Backlog& backlog,
                                         const dataplane::Interest& interest) const;
    void take_status_of(std::optional<std::string> only_tenant, std::function<void(Status)> done);
    Status status_with(const Backlogs& backlogs,
                       const std::optional<std::string>& only_tenant) const;

    const Host& host_;
    ControlCore& driver_;
    const Clients& clients_;
    const HealthMonitor& health_;
    const Time started_at_ = Clock::now();
    std::map<std::string, unsigned> renderings_;
    std::vector<Describe> describers_;
    std::vector<Check> checks_;
};

} // namespace trunkline::ctrl
