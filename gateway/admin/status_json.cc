#include "gateway/admin/report.hh"
#include "gateway/dpdk_ports.hh"
#include "nic/dpdk/port.hh"

namespace trunkline::gateway {
namespace {

std::string_view transport_of(const std::vector<Status::Lane>& lanes) {
    if (lanes.empty()) {
        return "none";
    }
    const std::string_view first = lanes.front().transport;
    return std::ranges::count(lanes, first, &Status::Lane::transport) == std::ssize(lanes)
               ? first
               : "mixed";
}

/// Only the reasons that have occurred.
template <typename Reason>
Json reasons_json(const CounterSet<Reason>& counters) {
    Json by_reason = Json::object();
    counters.for_each([&](Reason reason, std::uint64_t count) {
        if (count > 0) {
            by_reason[std::string(name_of(reason))] = count;
        }
    });
    return by_reason;
}

Json remote_json(const std::vector<Status::RemoteSubscription>& subscriptions) {
    Json list = Json::array();
    for (const Status::RemoteSubscription& subscription : subscriptions) {
        list.push_back({{"gateway", subscription.gateway},
                        {"tenant", subscription.tenant},
                        {"topic", subscription.topic},
                        {"kind", subscription.kind},
                        {"selector", subscription.selector},
                        {"pattern", subscription.pattern},
                        {"in_reach", subscription.is_in_reach}});
    }
    return list;
}

Json unwanted_json(const std::vector<Status::UnwantedTopic>& topics) {
    Json list = Json::array();
    for (const auto& [tenant, topic, frames, age] : topics) {
        list.push_back({{"tenant", tenant},
                        {"topic", topic},
                        {"frames", frames},
                        {"age_s", age / std::chrono::seconds(1)}});
    }
    return list;
}

} // namespace

Json json_of(const Status::Dial& dial) {
    return {{"target", dial.target},
            {"state", dial.state},
            {"peer", dial.peer},
            {"failures", dial.failures},
            {"retry_in_ms", dial.retry_in / std::chrono::milliseconds(1)},
            {"last_error", dial.last_error}};
}

Json json_of(const Status::Agent& agent) {
    return {{"node", agent.node}, {"tenant", agent.tenant}};
}

Json json_of(const Status::Watched& watched) {
    return {{"node", watched.node},
            {"state", watched.state},
            {"since_tick_ms", watched.since_tick / std::chrono::milliseconds(1)}};
}

Json json_of(const Status::Link& link) {
    Json lanes = Json::array();
    for (const Status::Lane& lane : link.lanes) {
        lanes.push_back(
            {{"index", lane.index}, {"transport", lane.transport}, {"worker", lane.worker}});
    }
    const auto measure = [&](double Status::Measures::* figure, int decimals) {
        return link.measures ? Json(rounded(*link.measures.*figure, decimals)) : Json();
    };
    using Measures = Status::Measures;
    return {{"peer", link.peer},
            {"state", link.state},
            {"address", link.address},
            {"dialled", link.was_dialled},
            {"inferred", link.is_inferred},
            {"metered", link.is_metered},
            {"resting", link.is_resting},
            {"transport", transport_of(link.lanes)},
            {"transport_note", link.transport_note},
            {"rtt_ms", measure(&Measures::rtt_ms, 3)},
            {"jitter_ms", measure(&Measures::jitter_ms, 3)},
            {"loss", measure(&Measures::loss, 4)},
            {"send_latency_ms", measure(&Measures::send_latency_ms, 3)},
            {"backlog", link.totals.backlog},
            {"sent_mb_per_s", measure(&Measures::sent_mb_per_s, 1)},
            {"received_mb_per_s", measure(&Measures::received_mb_per_s, 1)},
            {"cost", measure(&Measures::cost, 1)},
            {"lanes", lanes},
            {"lanes_wanted", link.lanes_wanted},
            {"bytes_sent", link.totals.bytes_sent},
            {"bytes_received", link.totals.bytes_received},
            {"last_error", link.last_error}};
}

Json json_of(const Status::Subscription& subscription) {
    return {{"client", subscription.client},
            {"tenant", subscription.tenant},
            {"topic", subscription.topic},
            {"selector", subscription.selector},
            {"pattern", subscription.pattern},
            {"durable", subscription.durable},
            {"when_behind", subscription.drops ? "drop" : "wait"},
            {"behind_bytes", subscription.behind_bytes},
            {"slowing", subscription.is_slowing}};
}

Json json_of(const nic::dpdk::Port& port, bool has_lanes) {
    return {{"driver", port.driver()},
            {"address", has_lanes ? port.address().to_string() : port.address().ip.to_string()},
            {"mac", port.mac()},
            {"up", port.is_up()},
            {"queues", port.queues()},
            {"fault", port.fault()}};
}

Json workers_json(const Host& host, const Status& status) {
    Json workers = Json::array();
    for (unsigned worker = 0; worker < host.config.workers; ++worker) {
        const dataplane::WorkerCounters& counters = host.dataplane.counters(worker);
        workers.push_back({{"worker", worker},
                           {"core", host.config.worker_cores[worker]},
                           {"clients", status.clients_by_worker[worker]},
                           {"frames_published", counters.published.frames.get()},
                           {"frames_delivered", counters.delivered.frames.get()},
                           {"bytes_published", counters.published.bytes.get()},
                           {"bytes_delivered", counters.delivered.bytes.get()},
                           {"bytes_relayed", counters.bytes_relayed.get()},
                           {"frames_dropped", reasons_json(counters.frame_drops)},
                           {"bundles_dropped", reasons_json(counters.bundle_drops)},
                           {"busy_s", static_cast<double>(counters.busy_ns.get()) / 1e9}});
    }
    return workers;
}

std::string status_json(const Host& host, const Status& status) {
    const nic::dpdk::Port* port = host.dpdk.find();
    Report report{{{"node", host.identity.node()},
                   {"region", host.identity.region},
                   {"agent", host.identity.agent},
                   {"version", TRUNKLINE_VERSION},
                   {"cipher", cipher::engine_name()},
                   {"is_global", host.config.is_global},
                   {"uptime_s", status.uptime / std::chrono::seconds(1)},
                   {"draining", status.is_draining},
                   {"shards", host.config.dataplane_shards},
                   {"dpdk", port != nullptr ? json_of(*port, true) : Json()},
                   {"workers", workers_json(host, status)},
                   {"links", json_of(status.links)},
                   {"dials", json_of(status.dials)},
                   {"subscriptions", json_of(status.subscriptions)},
                   {"remote_subscriptions", remote_json(status.remote_subscriptions)},
                   {"more_remote_subscriptions", status.has_more_remote_subscriptions},
                   {"unwanted_topics", unwanted_json(status.unwanted_topics)},
                   {"agents", json_of(status.agents)},
                   {"watched", json_of(status.watched)}}};
    for (const Reporter& reporter : status.reporters) {
        reporter(report);
    }
    return dump(report.status);
}

} // namespace trunkline::gateway
