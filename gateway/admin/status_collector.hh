#pragma once

#include "ctrl/status.hh"
#include "gateway/admin/status_sight.hh"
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
    struct RemoteSubscription {
        std::string gateway;
        std::string tenant;
        std::string topic;
        std::string_view kind;
        std::string selector;
        std::string pattern;
        bool is_in_reach;
    };
    struct UnwantedTopic {
        std::string tenant;
        std::string topic;
        std::uint64_t frames;
        Duration age; // Of its last frame.
    };
    Duration uptime{};
    std::vector<unsigned> clients_by_worker;
    bool is_draining = false;
    std::vector<Subscription> subscriptions;
    std::vector<Reporter> reporters;

    // Only render_status() fills these in.
    std::vector<RemoteSubscription> remote_subscriptions;
    bool has_more_remote_subscriptions = false;
    std::vector<UnwantedTopic> unwanted_topics; // The latest first.
};

/// Takes copies of the gateway's state for the setup thread to render. It is used on the control
/// core, which is also where each `done` runs.
class StatusCollector {
public:
    using Rendered = std::function<void(std::string json)>;

    StatusCollector(const Host& host, const WorkerMonitor& workers)
        : host_(host), workers_(workers) {}

    Health health() const;

    void take_status(Sight sight, std::function<void(Status)> done);

    /// Only the uptime, the clients, the links and the slowest subscriptions, so its size is
    /// bounded.
    void take_summary(std::function<void(Status)> done);

    void render_status(const Sight& sight, Rendered done);
    void render_network_state(Rendered done);
    void render_elsewhere(std::function<std::string()> render, Rendered done);

    /// For a rendering that a client asks for. Null, after telling `done`, if the tenant has too
    /// many under way.
    Rendered take_turn(const std::string& tenant, const Answered& done);

private:
    using Backlogs = std::vector<dataplane::Backlog>;
    using Unwanted = std::vector<dataplane::UnwantedTopic>;

    /// Each worker's part is added as it comes.
    std::shared_ptr<Unwanted> ask_for_unwanted(const Sight& sight);
    void gather_backlogs(std::function<void(Backlogs)> done);
    Status with_basics(ctrl::Status of_core) const;
    Status::Subscription subscription_of(const dataplane::Backlog& backlog) const;
    Status status_with(const Backlogs& backlogs, const Sight& sight) const;

    const Host& host_;
    const WorkerMonitor& workers_;
    const Time started_at_ = Clock::now();
    std::map<std::string, unsigned> renderings_;
};

} // namespace trunkline::gateway
