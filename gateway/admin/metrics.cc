#include "ctrl/host.hh"
#include "dataplane/runtime/pipeline.hh"
#include "gateway/admin/status.hh"
#include "nic/dpdk/port.hh"
#include "services/query/figures.hh"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

namespace trunkline::ctrl {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

Labels operator+(Labels labels, const Labels& more) {
    labels.insert(labels.end(), more.begin(), more.end());
    return labels;
}

/// Gathers samples by name. A name that ends in `_total` is a counter, and any other a gauge.
class Scrape {
public:
    template <typename Number>
    void add(std::string_view name, std::string_view help, Labels labels, Number value) {
        prometheus::MetricFamily& family = families_[name];
        if (family.name.empty()) {
            family = {"trunkline_" + std::string(name), std::string(help),
                      name.ends_with("_total") ? prometheus::MetricType::Counter
                                               : prometheus::MetricType::Gauge};
        }
        prometheus::ClientMetric& sample = family.metric.emplace_back();
        sample.label = std::move(labels);
        sample.counter.value = sample.gauge.value = static_cast<double>(value);
    }

    template <typename Reason>
    void add_by_reason(std::string_view name, std::string_view help, const Labels& labels,
                       const CounterSet<Reason>& counters) {
        counters.for_each([&](Reason reason, std::uint64_t value) {
            add(name, help, labels + Labels{{"reason", std::string(name_of(reason))}}, value);
        });
    }

    std::string text() && {
        std::vector<prometheus::MetricFamily> families;
        families.reserve(families_.size());
        for (auto& [name, family] : families_) {
            families.push_back(std::move(family));
        }
        return prometheus::TextSerializer().Serialize(families);
    }

private:
    std::map<std::string_view, prometheus::MetricFamily> families_;
};

double seconds(Duration duration) {
    return std::chrono::duration<double>(duration).count();
}

void add_worker(Scrape& scrape, const Labels& labels, const dataplane::Context& worker) {
    const dataplane::WorkerCounters& counters = worker.counters;
    for (const auto& [stage, volume] :
         {std::pair{"published", &counters.published}, {"delivered", &counters.delivered}}) {
        const Labels staged = labels + Labels{{"stage", stage}};
        scrape.add("frames_total", "Frames taken from publishers and given to subscribers.", staged,
                   volume->frames.get());
        scrape.add("frame_bytes_total", "Body bytes of those frames.", staged, volume->bytes.get());
    }
    scrape.add_by_reason("frames_dropped_total", "Frames that somebody did not get.", labels,
                         counters.frame_drops);
    scrape.add_by_reason("bundles_dropped_total",
                         "Bundles thrown away, which their flows send again.", labels,
                         counters.bundle_drops);
    scrape.add_by_reason("clients_evicted_total", "Clients that the gateway disconnected.", labels,
                         counters.evictions);
    scrape.add_by_reason("subscriptions_refused_total", "Subscriptions that were not made.", labels,
                         counters.subscription_refusals);
    scrape.add("gaps_total", "Gap notices given to subscribers.", labels, counters.gaps.get());
    scrape.add("relayed_bundles_total", "Bundles passed on for other gateways.", labels,
               counters.bundles_relayed.get());
    scrape.add("relayed_bytes_total", "Payload bytes of those bundles.", labels,
               counters.bytes_relayed.get());
    scrape.add("relayed_bundles_marked_total", "Those that met a queue, which slows their origins.",
               labels, counters.bundles_marked.get());
    scrape.add("ring_depth", "Bundles committed to the worker's lanes and not yet sent.", labels,
               counters.ring_depth.get());
    scrape.add("worker_busy_seconds_total", "Time spent in polls that found work.", labels,
               seconds(std::chrono::nanoseconds(counters.busy_ns.get())));
    scrape.add("worker_spin_seconds_total", "Time spent in polls that found none.", labels,
               seconds(std::chrono::nanoseconds(counters.spin_ns.get())));
    scrape.add("worker_sleeps_total", "Times that the worker went to sleep.", labels,
               counters.sleeps.get());
    for (const auto& [name, pool] : {std::pair{"published", &worker.memory.published},
                                     {"received", &worker.memory.received},
                                     {"headers", &worker.memory.headers}}) {
        const Labels pooled = labels + Labels{{"pool", name}};
        scrape.add("pool_used_bytes", "Buffer memory in use.", pooled, pool->used_bytes());
        scrape.add("pool_size_bytes", "Buffer memory in all.", pooled, pool->total_bytes());
    }
}

void add_dpdk_queue(Scrape& scrape, const Labels& labels, const nic::dpdk::Counters& counters) {
    const auto add_direction = [&](const char* direction, const Counter& packets,
                                   const Counter& bytes) {
        const Labels directed = labels + Labels{{"direction", direction}};
        scrape.add("dpdk_packets_total", "Ethernet frames on the DPDK port.", directed,
                   packets.get());
        scrape.add("dpdk_bytes_total", "Bytes of those frames.", directed, bytes.get());
    };
    add_direction("sent", counters.packets_out, counters.bytes_out);
    add_direction("received", counters.packets_in, counters.bytes_in);
    scrape.add("dpdk_hand_offs_total", "Packets passed to another worker.", labels,
               counters.hand_offs.get());
    constexpr std::string_view drops_help =
        "Packets that the port or a lane's stream did not take.";
    scrape.add_by_reason("dpdk_packets_dropped_total", drops_help,
                         labels + Labels{{"layer", "port"}}, counters.drops);
    const nic::reliable::Counters& stream = counters.reliable;
    scrape.add_by_reason("dpdk_packets_dropped_total", drops_help,
                         labels + Labels{{"layer", "stream"}}, stream.drops);
    scrape.add("dpdk_packets_lost_total", "Sent packets that were declared lost.", labels,
               stream.packets_lost.get());
    scrape.add("dpdk_resent_bytes_total", "Stream bytes sent again.", labels,
               stream.bytes_resent.get());
    scrape.add("dpdk_probe_timeouts_total", "Acknowledgements that were overdue.", labels,
               stream.probe_timeouts.get());
    scrape.add("dpdk_rebindings_total", "Times that a lane followed its peer to a new address.",
               labels, stream.rebindings.get());
    scrape.add("dpdk_mtu_black_holes_total", "Times that a lane had to shrink its packets.", labels,
               stream.mtu_black_holes.get());
}

void add_dpdk_port(Scrape& scrape, const Labels& labels, const nic::dpdk::Port& port) {
    scrape.add("dpdk_port_up", "Whether the DPDK port has a link.", labels, port.is_up());
    scrape.add("dpdk_buffers_free", "Packet buffers not in use.", labels, port.buffers_free());
    scrape.add("dpdk_packets_missed_total", "Packets that the device had no room for.", labels,
               port.packets_missed());
}

// Workers may share a core, so the core alone would not tell their series apart.
Labels labels_of_worker(const Config& config, unsigned worker) {
    return {{"core", std::to_string(config.worker_cores[worker])},
            {"worker", std::to_string(worker)}};
}

void add_dpdk(Scrape& scrape, const Host& host) {
    for (const auto& [name, port] : {std::pair{"lanes", host.dpdk}, {"feeds", host.feed_dpdk}}) {
        if (port == nullptr) {
            continue;
        }
        const Labels labels{{"port", name}};
        add_dpdk_port(scrape, labels, *port);
        for (unsigned worker = 0; worker < host.config.workers; ++worker) {
            add_dpdk_queue(scrape, labels_of_worker(host.config, worker) + labels,
                           port->queue(worker).counters());
        }
    }
}

void add_feed(Scrape& scrape, const Status::Feed& feed) {
    const Labels labels{{"feed", feed.name}, {"direction", std::string(feed.direction)}};
    scrape.add("feed_up", "Whether the feed is running.", labels, feed.state == "up");
    scrape.add("feed_datagrams_total", "Datagrams that became frames, or were sent.", labels,
               feed.datagrams);
    scrape.add("feed_bytes_total", "Payload bytes of those datagrams.", labels, feed.bytes);
    for (const auto& [reason, count] : feed.drops) {
        scrape.add("feed_datagrams_dropped_total", "Datagrams that a feed did not pass on.",
                   labels + Labels{{"reason", std::string(reason)}}, count);
    }
    if (feed.direction == "in") {
        scrape.add("feed_backlog_bytes", "Datagrams that wait to become frames.", labels,
                   feed.backlog_bytes);
    } else {
        scrape.add("feed_frames_missed_total", "Frames that were shed on their way to the feed.",
                   labels, feed.missed);
    }
}

void add_link(Scrape& scrape, const Status::Link& link) {
    const Labels labels{{"peer", link.peer}};
    scrape.add("link_up", "Whether the link and all its lanes are up.", labels, link.state == "up");
    for (const char* transport : {"dpdk", "uring"}) {
        scrape.add("link_lanes", "Lanes that are up.", labels + Labels{{"transport", transport}},
                   std::ranges::count(link.lanes, transport, &Status::Lane::transport));
    }
    for (const auto& [direction, bytes] :
         {std::pair{"sent", link.totals.bytes_sent}, {"received", link.totals.bytes_received}}) {
        scrape.add("link_bytes_total", "Bytes on the link's lanes, before encryption.",
                   labels + Labels{{"direction", direction}}, bytes);
    }
    scrape.add("link_key_updates_total", "Changes of sending key on the link's lanes.", labels,
               link.key_updates);
    scrape.add("link_packets_total", "Packets with data that the link's lanes sent.", labels,
               link.totals.packets_sent);
    scrape.add("link_retransmits_total", "Those that had to be sent again.", labels,
               link.totals.packets_lost);
    scrape.add("link_backlog", "Bundles that wait for the link's lanes.", labels,
               link.totals.backlog);
    if (const auto& measures = link.measures) {
        scrape.add("link_rtt_seconds", "Round-trip time, without the gateways' own queues.", labels,
                   measures->rtt_ms / 1e3);
        scrape.add("link_jitter_seconds", "Its mean deviation.", labels, measures->jitter_ms / 1e3);
        scrape.add("link_loss_ratio",
                   "The share of packets lost of late, while the link was not full.", labels,
                   measures->loss);
        scrape.add("link_send_latency_seconds", "How long bundles wait for a lane.", labels,
                   measures->send_latency_ms / 1e3);
        scrape.add("link_cost", "Cresco's composite cost.", labels, measures->cost);
    }
}

void add_route(Scrape& scrape, const Topology::Route& route) {
    const Labels labels{{"destination", route.destination}};
    scrape.add("route_hops", "Links on the path to a gateway; 0 while there is none.", labels,
               route.path.size());
    scrape.add("route_changes_total", "Times that frames moved to another path.", labels,
               route.changes);
    if (!route.path.empty()) {
        scrape.add("route_rtt_seconds", "The sum of those links' round-trip times.", labels,
                   route.rtt_ms / 1e3);
    }
}

void add_query(Scrape& scrape, const QueryFigures& query) {
    const Labels labels{{"query", query.id}, {"tenant", query.tenant}};
    scrape.add("query_events_total", "Well-formed events that a query has read.", labels,
               query.events.get());
    scrape.add("query_results_total", "Events that it has published.", labels, query.results.get());
    scrape.add_by_reason("query_events_skipped_total", "Events that its results leave out.", labels,
                         query.skips);
    scrape.add("query_gaps_total", "Times that it has missed input.", labels, query.gaps.get());
    scrape.add("query_groups", "Groups in its window.", labels, query.groups.get());
    scrape.add("query_memory_bytes", "What its window holds.", labels, query.memory_bytes.get());
    scrape.add("query_busy_seconds_total", "Its time on the queries' thread.", labels,
               static_cast<double>(query.busy_ns.get()) / 1e9);
}

void add_control(Scrape& scrape, const Status& status) {
    for (const auto& [reason, count] : status.control_drops) {
        scrape.add("control_messages_dropped_total",
                   "Control messages that could not be passed on.",
                   {{"reason", std::string(reason)}}, count);
    }
    for (const auto& [outcome, count] : status.calls) {
        scrape.add("calls_total", "Calls by this gateway's clients.",
                   {{"outcome", std::string(outcome)}}, count);
    }
    scrape.add("agents", "Clients that serve calls here.", {}, status.agents.size());
    for (const char* state : {"active", "stale", "lost"}) {
        scrape.add("watched_gateways", "Gateways that have sent this global a watchdog tick.",
                   {{"state", state}},
                   std::ranges::count(status.watched, state, &Status::Watched::state));
    }
}

void add_viewers(Scrape& scrape, const Status::Viewers& viewers) {
    scrape.add("dashboard_viewers", "Open dashboards.", {}, viewers.present);
    scrape.add("dashboard_updates_skipped_total",
               "Updates that a viewer missed, since it had not yet taken an earlier one.", {},
               viewers.updates_skipped);
    scrape.add("dashboard_viewers_stalled_total", "Viewers disconnected for not taking an update.",
               {}, viewers.stalled);
}

void add_traffic(Scrape& scrape, const Status::Traffic& traffic, std::size_t own_shards) {
    for (std::size_t shard = 0; shard < traffic.shards->size(); ++shard) {
        const dataplane::ShardTraffic& counters = (*traffic.shards)[shard];
        if (shard >= own_shards && counters.received.frames.get() == 0) {
            continue;
        }
        const Labels labels{{"peer", traffic.peer}, {"shard", std::to_string(shard)}};
        for (const auto& [direction, volume] :
             {std::pair{"sent", &counters.sent}, {"received", &counters.received}}) {
            const Labels directed = labels + Labels{{"direction", direction}};
            scrape.add("flow_frames_total", "Frames to and from a gateway, by the origin's shard.",
                       directed, volume->frames.get());
            scrape.add("flow_bytes_total", "Body bytes of those frames.", directed,
                       volume->bytes.get());
        }
        scrape.add("flow_bundles_resent_total",
                   "Bundles sent again after a loss or a change of path.", labels,
                   counters.bundles_resent.get());
    }
}

void add_tunnels(Scrape& scrape, const Status& status) {
    for (const Status::Tunnel& tunnel : status.tunnels) {
        const Labels labels{{"tunnel", tunnel.id},
                            {"end", tunnel.listen.empty() ? "far" : "near"},
                            {"peer", tunnel.peer}};
        scrape.add("tunnel_up", "1 if the tunnel is active.", labels, tunnel.state == "ACTIVE");
        scrape.add("tunnel_connections", "TCP connections in the tunnel.", labels,
                   tunnel.connections);
        for (const auto& [direction, bytes] :
             {std::pair{"sent", tunnel.bytes_sent}, {"received", tunnel.bytes_received}}) {
            scrape.add("tunnel_bytes_total", "Their bytes, to and from the peer.",
                       labels + Labels{{"direction", direction}}, bytes);
        }
    }
    for (const auto& [reason, count] : status.tunnel_endings) {
        scrape.add("tunnel_connections_ended_total", "Tunnels' connections, by how they ended.",
                   {{"reason", std::string(reason)}}, count);
    }
}

void add_reloads(Scrape& scrape, const Status& status) {
    for (const auto& [result, count] : status.reloads) {
        scrape.add("reloads_total", "Times that the settings and certificates were read again.",
                   {{"result", std::string(result)}}, count);
    }
    for (const auto& [kind, time] : status.expiries) {
        scrape.add("certificate_expiry_timestamp_seconds",
                   "When the first certificate or revocation list of a kind runs out.",
                   {{"kind", std::string(kind)}}, time);
    }
}

} // namespace

std::string render_metrics(const Host& host, const Status& status) {
    Scrape scrape;
    scrape.add("info", "Which gateway this is.",
               {{"node", host.identity.node()}, {"version", TRUNKLINE_VERSION}}, 1);
    scrape.add("uptime_seconds", "Time since the start.", {}, seconds(status.uptime));
    scrape.add("draining", "1 from SIGTERM until the exit.", {}, status.is_draining ? 1 : 0);
    scrape.add("subscriptions", "Subscriptions of this gateway's clients.", {},
               status.subscriptions.size());
    for (const auto& [port, refusals] : {std::pair{"broker", &host.refusals.broker},
                                         {"client", &host.refusals.client},
                                         {"admin", &host.refusals.admin},
                                         {"stomp", &host.refusals.stomp},
                                         {"openwire", &host.refusals.openwire},
                                         {"wsapi", &host.refusals.wsapi}}) {
        scrape.add_by_reason("connections_refused_total", "Connections that were turned away.",
                             {{"port", port}}, *refusals);
    }
    for (unsigned worker = 0; worker < host.config.workers; ++worker) {
        const Labels labels = labels_of_worker(host.config, worker);
        add_worker(scrape, labels, host.dataplane.pipeline(worker).context());
        scrape.add("clients", "Data connections of clients.", labels,
                   status.clients_by_worker[worker]);
        scrape.add("worker_queue_depth", "Messages on their way from other workers.", labels,
                   host.dataplane.queue_depth(worker));
    }
    add_dpdk(scrape, host);
    for (const Status::Feed& feed : status.feeds) {
        add_feed(scrape, feed);
    }
    for (const Status::Link& link : status.links) {
        add_link(scrape, link);
    }
    for (const Topology::Route& route : status.routes) {
        add_route(scrape, route);
    }
    for (const auto& query : status.queries) {
        add_query(scrape, *query);
    }
    add_control(scrape, status);
    add_viewers(scrape, status.viewers);
    if (status.activemq) {
        scrape.add("activemq_up", "1 while topics cross the bridge to ActiveMQ.", {},
                   status.activemq->is_up ? 1 : 0);
        scrape.add("activemq_breaks_total", "Times that the bridge to ActiveMQ went down.", {},
                   status.activemq->breaks);
    }
    add_tunnels(scrape, status);
    add_reloads(scrape, status);
    scrape.add("inferred_link_attempts_total", "Dials to gateways known only from advertisements.",
               {}, status.inference_attempts);
    for (const Status::Traffic& traffic : status.traffic) {
        add_traffic(scrape, traffic, host.config.dataplane_shards);
    }
    return std::move(scrape).text();
}

} // namespace trunkline::ctrl
