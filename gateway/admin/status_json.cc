#include "base/text/json.hh"
#include "ctrl/host.hh"
#include "dataplane/runtime/pipeline.hh"
#include "gateway/admin/status.hh"
#include "gateway/admin/topology_json.hh"
#include "nic/dpdk/port.hh"

#include <arpa/inet.h>

namespace trunkline::ctrl {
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

Json json_of(const Status::Dial& dial) {
    return {{"target", dial.target},
            {"state", dial.state},
            {"peer", dial.peer},
            {"failures", dial.failures},
            {"retry_in_ms", dial.retry_in / std::chrono::milliseconds(1)},
            {"last_error", dial.last_error}};
}

Json json_of(const Status::Subscription& subscription) {
    return {{"client", subscription.client},
            {"tenant", subscription.tenant},
            {"topic", subscription.topic},
            {"selector", subscription.selector},
            {"pattern", subscription.pattern},
            {"when_behind", subscription.drops ? "drop" : "wait"},
            {"behind_bytes", subscription.behind_bytes},
            {"slowing", subscription.is_slowing}};
}

Json json_of(const Status::Agent& agent) {
    return {{"node", agent.node}, {"tenant", agent.tenant}};
}

Json json_of(const Status::Watched& watched) {
    return {{"node", watched.node},
            {"state", watched.state},
            {"since_tick_ms", watched.since_tick / std::chrono::milliseconds(1)}};
}

Json json_of(const Status::Tunnel& tunnel) {
    return {{"id", tunnel.id},
            {"end", tunnel.listen.empty() ? "far" : "near"},
            {"listen", tunnel.listen},
            {"peer", tunnel.peer},
            {"to", tunnel.target},
            {"state", tunnel.state},
            {"configured", tunnel.is_configured},
            {"connections", tunnel.connections},
            {"bytes_sent", tunnel.bytes_sent},
            {"bytes_received", tunnel.bytes_received},
            {"last_error", tunnel.last_error}};
}

Json json_of(const Status::Feed& feed) {
    std::uint64_t dropped = 0;
    for (const auto& [reason, count] : feed.drops) {
        dropped += count;
    }
    return {
        {"name", feed.name},           {"direction", feed.direction}, {"address", feed.address},
        {"transport", feed.transport}, {"tenant", feed.tenant},       {"topic", feed.topic},
        {"worker", feed.worker},       {"state", feed.state},         {"datagrams", feed.datagrams},
        {"dropped", dropped},          {"missed", feed.missed}};
}

template <typename Item>
Json json_of(const std::vector<Item>& items) {
    Json list = Json::array();
    for (const Item& item : items) {
        list.push_back(json_of(item));
    }
    return list;
}

Json json_of(const Status::Bridge& bridge) {
    return {{"broker", bridge.broker},
            {"up", bridge.is_up},
            {"breaks", bridge.breaks},
            {"last_error", bridge.last_error}};
}

Json json_of(const Status::Reload& reload) {
    return {{"result", reload.error.empty() ? "ok" : "failed"},
            {"at_ms", reload.at_ms},
            {"error", reload.error},
            {"changed", reload.changed},
            {"needs_restart", reload.needs_restart},
            {"warnings", reload.warnings}};
}

Json json_of(const nic::dpdk::Port& port, bool has_lanes = true) {
    const in_addr ip{htonl(port.address().ip)};
    std::array<char, INET_ADDRSTRLEN> text{};
    ::inet_ntop(AF_INET, &ip, text.data(), text.size());
    return {{"driver", port.driver()},
            {"address",
             has_lanes ? HostPort{text.data(), port.address().port}.to_string() : text.data()},
            {"mac", port.mac()},
            {"up", port.is_up()}};
}

/// Only the reasons that have occurred.
template <typename Reason>
Json json_of(const CounterSet<Reason>& counters) {
    Json by_reason = Json::object();
    counters.for_each([&](Reason reason, std::uint64_t count) {
        if (count > 0) {
            by_reason[std::string(name_of(reason))] = count;
        }
    });
    return by_reason;
}

Json workers_of(const Host& host, const Status& status) {
    Json workers = Json::array();
    for (unsigned worker = 0; worker < host.config.workers; ++worker) {
        const dataplane::WorkerCounters& counters =
            host.dataplane.pipeline(worker).context().counters;
        workers.push_back({{"worker", worker},
                           {"core", host.config.worker_cores[worker]},
                           {"clients", status.clients_by_worker[worker]},
                           {"frames_published", counters.published.frames.get()},
                           {"frames_delivered", counters.delivered.frames.get()},
                           {"bytes_published", counters.published.bytes.get()},
                           {"bytes_delivered", counters.delivered.bytes.get()},
                           {"bytes_relayed", counters.bytes_relayed.get()},
                           {"frames_dropped", json_of(counters.frame_drops)},
                           {"bundles_dropped", json_of(counters.bundle_drops)},
                           {"busy_s", static_cast<double>(counters.busy_ns.get()) / 1e9}});
    }
    return workers;
}

} // namespace

std::string render_json(const Host& host, const Overview& overview) {
    const Status& status = overview.status;
    return dump({{"format", 1},
                 {"version", TRUNKLINE_VERSION},
                 {"uptime_ms", status.uptime / std::chrono::milliseconds(1)},
                 {"faults", overview.health.faults},
                 {"warnings", overview.health.warnings},
                 {"workers", workers_of(host, status)},
                 {"links", json_of(status.links)},
                 {"slowest", json_of(status.subscriptions)},
                 {"network", network_state_of(overview.topology)}});
}

std::string render_json(const Status::Reload& reload) {
    return dump(json_of(reload));
}

std::string render_json(const Host& host, const Status& status) {
    const Json feed_port = host.feed_dpdk != nullptr ? json_of(*host.feed_dpdk, false) : Json();
    const Json json = {{"node", host.identity.node()},
                       {"region", host.identity.region},
                       {"agent", host.identity.agent},
                       {"version", TRUNKLINE_VERSION},
                       {"is_global", host.config.is_global},
                       {"uptime_s", status.uptime / std::chrono::seconds(1)},
                       {"draining", status.is_draining},
                       {"shards", host.config.dataplane_shards},
                       {"dpdk", host.dpdk != nullptr ? json_of(*host.dpdk) : Json()},
                       {"feed_dpdk", feed_port},
                       {"feeds", json_of(status.feeds)},
                       {"activemq", status.activemq ? json_of(*status.activemq) : Json()},
                       {"reload", status.last_reload ? json_of(*status.last_reload) : Json()},
                       {"workers", workers_of(host, status)},
                       {"links", json_of(status.links)},
                       {"dials", json_of(status.dials)},
                       {"subscriptions", json_of(status.subscriptions)},
                       {"tunnels", json_of(status.tunnels)},
                       {"agents", json_of(status.agents)},
                       {"watched", json_of(status.watched)}};
    return dump(json);
}

} // namespace trunkline::ctrl
