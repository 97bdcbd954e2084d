#include "gateway/admin/status_collector.hh"

#include "dataplane/runtime/pipeline.hh"
#include "gateway/admin/topology_json.hh"

namespace trunkline::ctrl {
namespace {

/// How long a status waits for the workers' part, so that a stuck one cannot hold it up.
constexpr Duration backlog_patience = std::chrono::milliseconds(250);

/// Each copy holds up the control core, and its rendering the setup thread.
constexpr unsigned renderings_per_tenant_max = 8;

constexpr std::ptrdiff_t slowest_in_overview = 8;

constexpr auto fault_names = std::to_array<std::pair<wire::Fault, std::string_view>>(
    {{wire::Fault::refused, "refused"},
     {wire::Fault::no_such_node, "no_such_node"},
     {wire::Fault::unreachable, "unreachable"},
     {wire::Fault::timed_out, "timed_out"},
     {wire::Fault::failed, "failed"},
     {wire::Fault::busy, "busy"}});

} // namespace

void StatusCollector::take_health(const std::function<void(Health)>& done) {
    Health health = health_.check(Clock::now());
    for (const Check& check : checks_) {
        check(health);
    }
    done(std::move(health));
}

void StatusCollector::take_overview(std::function<void(Overview)> done) {
    gather_backlogs([this, reply = std::move(done)](Backlogs backlogs) {
        const Time now = Clock::now();
        Overview overview{{.uptime = now - started_at_, .clients_by_worker = clients_.by_worker()},
                          {},
                          topology_of(driver_.mesh(), now)};
        driver_.links().describe(overview.status, now);
        take_health([&](Health health) { overview.health = std::move(health); });

        const auto last = backlogs.begin() + std::min(std::ssize(backlogs), slowest_in_overview);
        std::ranges::partial_sort(backlogs, last, std::greater(), &dataplane::Backlog::bytes);
        const auto& subscriptions = driver_.mesh().local_interests().subscriptions();
        for (const dataplane::Backlog& backlog : std::span(backlogs.begin(), last)) {
            if (const auto found = subscriptions.find(backlog.key); found != subscriptions.end()) {
                overview.status.subscriptions.push_back(
                    subscription_of(backlog, found->second->interest));
            }
        }
        reply(std::move(overview));
    });
}

void StatusCollector::take_status_of(std::optional<std::string> only_tenant,
                                     std::function<void(Status)> done) {
    gather_backlogs([this, tenant = std::move(only_tenant), reply = std::move(done)](
                        const Backlogs& backlogs) { reply(status_with(backlogs, tenant)); });
}

void StatusCollector::gather_backlogs(std::function<void(Backlogs)> done) {
    struct Request {
        explicit Request(Loop& loop) : deadline(loop) {}

        Timer deadline;
        Backlogs backlogs;
        unsigned answers = 0;
        std::function<void(Backlogs)> done;
    };
    const auto request = std::make_shared<Request>(host_.control);
    request->done = std::move(done);
    const auto finish = [request] {
        if (request->done) {
            std::exchange(request->done, nullptr)(std::exchange(request->backlogs, {}));
        }
    };
    request->deadline.set(backlog_patience, finish);
    for (unsigned worker = 0; worker < host_.config.workers; ++worker) {
        if (host_.dataplane.is_congested(worker)) {
            continue;
        }
        const auto part = std::make_shared<Backlogs>();
        part->reserve(driver_.mesh().local_interests().subscriptions().size());
        host_.dataplane.submit(
            worker,
            [part](dataplane::Pipeline& pipeline) {
                pipeline.subscriptions().list_backlogs(*part);
            },
            [this, request, part, finish] {
                request->backlogs.insert(request->backlogs.end(), part->begin(), part->end());
                if (++request->answers == host_.config.workers) {
                    finish();
                }
            });
    }
}

Status::Subscription StatusCollector::subscription_of(const dataplane::Backlog& backlog,
                                                      const dataplane::Interest& interest) const {
    const auto client = clients_.principal_of(backlog.key.client);
    const auto& [tenant, topic, shard, drops, selector, pattern] = interest;
    return {client ? client->name : host_.identity.node(),
            shard.takes_all() ? topic : topic + "." + std::to_string(shard.index),
            drops,
            backlog.bytes,
            backlog.is_slowing,
            std::string(client ? client->tenant() : ""),
            selector,
            pattern};
}

Status StatusCollector::status_with(const Backlogs& backlogs,
                                    const std::optional<std::string>& only_tenant) const {
    const Time now = Clock::now();
    Status status{.uptime = now - started_at_, .clients_by_worker = clients_.by_worker()};
    status.is_draining = clients_.is_draining();
    driver_.links().describe(status, now);
    const Mesh& mesh = driver_.mesh();
    for (const auto& [run, peer] : mesh.peers().all()) {
        if (const std::string name = mesh.name_of(run); mesh.peers().named(name) == run) {
            status.traffic.push_back({name, peer.traffic});
        }
    }
    status.routes = routes_of(mesh);
    status.inference_attempts = mesh.inference().attempts();
    std::map<dataplane::SubscriptionKey, dataplane::Backlog> behind;
    for (const auto& backlog : backlogs) {
        behind.emplace(backlog.key, backlog);
    }
    for (const auto& [key, subscription] : mesh.local_interests().subscriptions()) {
        const auto client = clients_.principal_of(key.client);
        if (only_tenant && (!client || client->tenant() != *only_tenant)) {
            continue;
        }
        status.subscriptions.push_back(subscription_of(
            {key, behind[key].bytes, behind[key].is_slowing}, subscription->interest));
    }
    for (const AgentName& agent : driver_.exchange().agents().names()) {
        if (!only_tenant || agent.tenant == *only_tenant) {
            status.agents.push_back({agent.node, agent.tenant});
        }
    }
    for (const auto& [name, gateway] : driver_.watchdog().census().gateways()) {
        status.watched.push_back({name, name_of(gateway.liveness), now - gateway.last_tick});
    }
    const CallDispatcher::Counters& calls = driver_.exchange().counters();
    status.calls = {{"answered", calls.answered}};
    for (const auto& [fault, name] : fault_names) {
        status.calls.emplace_back(name, calls.failed.contains(fault) ? calls.failed.at(fault) : 0);
    }
    status.control_drops = {{"no_route", mesh.message_router().undeliverable()},
                            {"expired", calls.expired},
                            {"unreachable", calls.unreachable},
                            {"no_room", calls.no_room}};
    for (const Describe& describe : describers_) {
        describe(status, only_tenant);
    }
    return status;
}

void StatusCollector::render_elsewhere(std::function<std::string()> render, Rendered done) {
    host_.setup.post([this, work = std::move(render), reply = std::move(done)] {
        host_.control.post([reply, json = work()] { reply(json); });
    });
}

void StatusCollector::render_status_of(std::optional<std::string> only_tenant, Rendered done) {
    take_status_of(std::move(only_tenant), [this, reply = std::move(done)](Status status) {
        render_elsewhere([this, copy = std::move(status)] { return render_json(host_, copy); },
                         reply);
    });
}

StatusCollector::Rendered StatusCollector::take_turn(const std::string& tenant,
                                                     const Answered& done) {
    if (renderings_[tenant] == renderings_per_tenant_max) {
        done({wire::Fault::busy, "too many of the tenant's listings are being made"});
        return nullptr;
    }
    ++renderings_[tenant];
    return [this, tenant, done](std::string json) {
        if (--renderings_[tenant] == 0) {
            renderings_.erase(tenant);
        }
        done({std::nullopt, std::move(json)});
    };
}

void StatusCollector::render_network_state(Rendered done) {
    render_elsewhere(
        [copy = topology_of(driver_.mesh(), Clock::now())] {
            return ctrl::render_network_state(copy);
        },
        std::move(done));
}

} // namespace trunkline::ctrl
