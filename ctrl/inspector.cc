#include "ctrl/inspector.hh"

#include "ctrl/admin/topology_json.hh"
#include "dataplane/pipeline.hh"

namespace trunkline::ctrl {
namespace {

/// How long a status waits for the workers' part, so that a stuck one cannot hold it up.
constexpr Duration backlog_patience = std::chrono::milliseconds(250);

} // namespace

void Inspector::take_status(std::function<void(Status)> done) {
    struct Request {
        explicit Request(Loop& loop) : deadline(loop) {}

        Timer deadline;
        Backlogs backlogs;
        unsigned answers = 0;
        std::function<void(Status)> done;
    };
    const auto request = std::make_shared<Request>(host_.control);
    request->done = std::move(done);
    const auto finish = [this, &pending = *request] {
        if (pending.done) {
            std::exchange(pending.done, nullptr)(status_with(pending.backlogs));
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

Status Inspector::status_with(const Backlogs& backlogs) const {
    const Time now = Clock::now();
    Status status{.uptime = now - started_at_, .clients_by_worker = clients_.by_worker()};
    driver_.links().describe(status, now);
    const Mesh& mesh = driver_.mesh();
    for (const auto& [run, peer] : mesh.peers().all()) {
        if (const std::string name = mesh.name_of(run); mesh.peers().named(name) == run) {
            status.traffic.push_back({name, peer.traffic});
        }
    }
    status.routes = routes_of(mesh);
    status.letters_undeliverable = mesh.courier().undeliverable();
    status.inference_attempts = mesh.inference().attempts();
    std::map<dataplane::SubscriptionKey, dataplane::Backlog> behind;
    for (const auto& backlog : backlogs) {
        behind.emplace(backlog.key, backlog);
    }
    for (const auto& [key, subscription] : driver_.mesh().local_interests().subscriptions()) {
        const std::string* client = clients_.name_of(key.client);
        const auto& [topic, shard] = subscription.interest;
        status.subscriptions.push_back(
            {client != nullptr ? *client : host_.identity.node(),
             shard.takes_all() ? topic : topic + "." + std::to_string(shard.index),
             subscription.when_behind == wire::WhenBehind::drop, behind[key].bytes,
             behind[key].is_slowing});
    }
    return status;
}

void Inspector::render_elsewhere(std::function<std::string()> render, Rendered done) {
    host_.setup.post([this, work = std::move(render), reply = std::move(done)] {
        host_.control.post([reply, json = work()] { reply(json); });
    });
}

void Inspector::render_status(Rendered done) {
    take_status([this, reply = std::move(done)](Status status) {
        render_elsewhere([this, copy = std::move(status)] { return render_json(host_, copy); },
                         reply);
    });
}

void Inspector::render_network_state(Rendered done) {
    render_elsewhere(
        [copy = topology_of(driver_.mesh(), Clock::now())] {
            return ctrl::render_network_state(copy);
        },
        std::move(done));
}

} // namespace trunkline::ctrl
