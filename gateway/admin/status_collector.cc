#include "gateway/admin/status_collector.hh"

#include "ctrl/control_core.hh"
#include "gateway/admin/report.hh"
#include "gateway/admin/status_remote.hh"
#include "gateway/clients/clients.hh"
#include "gateway/dpdk_ports.hh"
#include "gateway/lifecycle/reloader.hh"
#include "gateway/store/store_admin.hh"
#include "nic/dpdk/port.hh"

namespace trunkline::gateway {
namespace {

/// How long a status waits for the workers' part, so that a stuck one cannot hold it up.
constexpr Duration backlog_patience = std::chrono::milliseconds(250);

/// Each copy holds up the control core, and its rendering the setup thread.
constexpr unsigned renderings_per_tenant_max = 8;

constexpr std::ptrdiff_t slowest_in_summary = 8;

/// Adds up the workers' lists, and keeps the latest of each tenant.
std::vector<Status::UnwantedTopic> latest_of(const std::vector<dataplane::UnwantedTopic>& topics,
                                             const Sight& sight, const TenantNames& tenants) {
    using dataplane::UnwantedTopic;
    const Time now = Clock::now();
    std::vector<const UnwantedTopic*> shown;
    for (const UnwantedTopic& topic : topics) {
        if (topic.is_recent(now) && sight.shows(topic.tenant, topic.name.view())) {
            shown.push_back(&topic);
        }
    }
    std::ranges::stable_sort(shown, std::greater(), &UnwantedTopic::last_at);
    std::vector<Status::UnwantedTopic> latest;
    std::map<dataplane::TenantId, std::map<std::string_view, std::size_t>> places;
    for (const UnwantedTopic* topic : shown) {
        auto& own = places[topic->tenant];
        if (const auto found = own.find(topic->name.view()); found != own.end()) {
            latest[found->second].frames += topic->frames;
        } else if (own.size() < UnwantedTopic::per_tenant_max) {
            own.emplace(topic->name.view(), latest.size());
            const dataplane::Interest named{.topic = std::string(topic->name.view())};
            latest.push_back({tenants.of(topic->tenant), named.given_topic(), topic->frames,
                              now - topic->last_at});
        }
    }
    return latest;
}

} // namespace

Health StatusCollector::health() const {
    Health health{workers_.workers_stuck_for(host_.config.link_timeout, Clock::now())};
    host_.core.check_health(health);
    host_.store.check_health(health);
    for (const nic::dpdk::Port* port : host_.dpdk.all()) {
        if (std::string fault = port->fault(); !fault.empty()) {
            health.warnings.push_back(std::move(fault));
        }
    }
    for (const auto& module : host_.modules) {
        module->check_health(health);
    }
    return health;
}

Status StatusCollector::with_basics(ctrl::Status of_core) const {
    return {std::move(of_core), Clock::now() - started_at_, host_.clients.by_worker(),
            host_.clients.is_draining()};
}

void StatusCollector::take_summary(std::function<void(Status)> done) {
    gather_backlogs([this, reply = std::move(done)](Backlogs backlogs) {
        Status status = with_basics({.links = host_.core.link_status()});
        const auto last = backlogs.begin() + std::min(std::ssize(backlogs), slowest_in_summary);
        std::ranges::partial_sort(backlogs, last, std::greater(), &dataplane::Backlog::bytes);
        const auto& subscriptions = host_.core.subscriptions();
        for (const dataplane::Backlog& backlog : std::span(backlogs.begin(), last)) {
            if (subscriptions.contains(backlog.key)) {
                status.subscriptions.push_back(subscription_of(backlog));
            }
        }
        reply(std::move(status));
    });
}

void StatusCollector::take_status(Sight sight, std::function<void(Status)> done) {
    gather_backlogs([this, kept = std::move(sight), reply = std::move(done)](
                        const Backlogs& backlogs) { reply(status_with(backlogs, kept)); });
}

std::shared_ptr<StatusCollector::Unwanted> StatusCollector::ask_for_unwanted(const Sight& sight) {
    using dataplane::UnwantedTopic;
    auto found = std::make_shared<Unwanted>();
    for (unsigned worker = 0; worker < host_.config.workers; ++worker) {
        if (host_.dataplane.is_congested(worker)) {
            continue;
        }
        dataplane::command::ListUnwanted list{sight.only_tenant_id};
        list.topics.reserve(UnwantedTopic::per_tenant_max *
                            (sight.only_tenant ? 1 : UnwantedTopic::tenants_max));
        host_.dataplane.send(worker, std::move(list), [found](dataplane::Command& back) {
            const auto& topics = std::get<dataplane::command::ListUnwanted>(back).topics;
            found->insert(found->end(), topics.begin(), topics.end());
        });
    }
    return found;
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
        dataplane::command::ListBacklogs list;
        list.backlogs.reserve(host_.core.subscriptions().size());
        host_.dataplane.send(worker, std::move(list),
                             [this, request, finish](dataplane::Command& back) {
                                 std::ranges::copy(std::get<decltype(list)>(back).backlogs,
                                                   std::back_inserter(request->backlogs));
                                 if (++request->answers == host_.config.workers) {
                                     finish();
                                 }
                             });
    }
}

Status::Subscription StatusCollector::subscription_of(const dataplane::Backlog& backlog) const {
    const auto client = host_.clients.principal_of(backlog.key.client);
    const auto& terms = *host_.core.subscriptions().at(backlog.key);
    return {client ? client->name : host_.identity.node(),
            terms.interest.given_topic(),
            terms.interest.claim == dataplane::Claim::drop && terms.durable_name.empty(),
            backlog.bytes,
            backlog.is_slowing,
            std::string(client ? client->tenant() : ""),
            terms.interest.selector,
            terms.interest.pattern,
            terms.durable_name};
}

Status StatusCollector::status_with(const Backlogs& backlogs, const Sight& sight) const {
    const std::optional<std::string>& only_tenant = sight.only_tenant;
    Status status = with_basics(host_.core.status());
    std::erase_if(status.agents, [&](const Status::Agent& agent) {
        return (only_tenant && agent.tenant != *only_tenant) ||
               (sight.rights && !sight.rights->may_serve(agent.node) &&
                !sight.rights->may_call(tls::tenant_number(agent.tenant), agent.node, "ping",
                                        false));
    });
    std::map<dataplane::SubscriptionKey, dataplane::Backlog> behind;
    for (const auto& backlog : backlogs) {
        behind.emplace(backlog.key, backlog);
    }
    for (const auto& [key, subscription] : host_.core.subscriptions()) {
        const auto client = host_.clients.principal_of(key.client);
        if ((only_tenant && (!client || client->tenant() != *only_tenant)) ||
            !sight.shows(subscription->interest.tenant, subscription->interest.topic)) {
            continue;
        }
        status.subscriptions.push_back(
            subscription_of({key, behind[key].bytes, behind[key].is_slowing}));
    }
    status.reporters.push_back(host_.store.report(only_tenant, sight.rights.get()));
    // Feeds, tunnels and the file are an operator's. Others whom rules bind see them as strangers.
    const bool is_operator =
        !sight.rights || sight.rights->may_call(sight.rights->own_tenant, host_.identity.node(),
                                                "listtunnels", true);
    const std::optional<std::string> viewer = is_operator ? only_tenant : "";
    status.reporters.push_back(host_.reloader.report(viewer));
    for (const auto& module : host_.modules) {
        if (Reporter reporter = module->report(viewer)) {
            status.reporters.push_back(std::move(reporter));
        }
    }
    return status;
}

void StatusCollector::render_elsewhere(std::function<std::string()> render, Rendered done) {
    host_.setup.post([this, work = std::move(render), reply = std::move(done)] {
        host_.control.post([reply, json = work()] { reply(json); });
    });
}

// A worker answers in order, so its unwanted topics are back before its backlogs.
void StatusCollector::render_status(const Sight& sight, Rendered done) {
    const std::shared_ptr<Unwanted> unwanted = ask_for_unwanted(sight);
    take_status(sight, [this, sight, unwanted, reply = std::move(done)](Status status) {
        const TenantNames tenants(host_, sight);
        list_remote_subscriptions(host_.core, sight, tenants, status);
        status.unwanted_topics = latest_of(*unwanted, sight, tenants);
        render_elsewhere([this, copy = std::move(status)] { return status_json(host_, copy); },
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
    render_elsewhere([copy = host_.core.topology()] { return dump(network_state_of(copy)); },
                     std::move(done));
}

} // namespace trunkline::gateway
