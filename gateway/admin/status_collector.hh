#pragma once

#include "ctrl/status.hh"
#include "gateway/admin/worker_monitor.hh"
#include "gateway/module.hh"

namespace trunkline::gateway {

struct Status : ctrl::Status {
    struct Subscription {
        std::string client;
        std::string topic;
        bool drops;
        std::size_t behind_bytes = 0;
        bool is_slowing = false;
        std::string tenant; // The client's.
        std::string selector;
        std::string pattern;
        std::string durable;
    };
    Duration uptime{};
    std::vector<unsigned> clients_by_worker;
    bool is_draining = false;
    std::vector<Subscription> subscriptions;
    std::vector<Reporter> reporters;
};

/// Takes copies of the gateway's state for the setup thread to render. It is used on the control
/// core, which is also where each `done` runs.
class StatusCollector {
public:
    using Rendered = std::function<void(std::string json)>;

    StatusCollector(const Host& host, const WorkerMonitor& workers)
        : host_(host), workers_(workers) {}

    Health health() const;

    /// With a tenant, only what that may see.
    void take_status(std::optional<std::string> only_tenant, std::function<void(Status)> done);

    /// Only the uptime, the clients, the links and the slowest subscriptions, so its size is
    /// bounded.
    void take_summary(std::function<void(Status)> done);

    void render_status(std::optional<std::string> only_tenant, Rendered done);
    void render_network_state(Rendered done);
    void render_elsewhere(std::function<std::string()> render, Rendered done);

    /// For a rendering that a client asks for. Null, after telling `done`, if the tenant has too
    /// many under way.
    Rendered take_turn(const std::string& tenant, const Answered& done);

private:
    using Backlogs = std::vector<dataplane::Backlog>;

    void gather_backlogs(std::function<void(Backlogs)> done);
    Status with_basics(ctrl::Status of_core) const;
    Status::Subscription subscription_of(const dataplane::Backlog& backlog) const;
    Status status_with(const Backlogs& backlogs,
                       const std::optional<std::string>& only_tenant) const;

    const Host& host_;
    const WorkerMonitor& workers_;
    const Time started_at_ = Clock::now();
    std::map<std::string, unsigned> renderings_;
};

} // namespace trunkline::gateway
