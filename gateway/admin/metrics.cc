#include "gateway/admin/report.hh"
#include "gateway/dpdk_ports.hh"
#include "nic/dpdk/port.hh"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

namespace trunkline::gateway {
namespace {

double in_seconds(Duration duration) {
    return std::chrono::duration<double>(duration).count();
}

void add_worker(Metrics& metrics, const Labels& labels, const dataplane::WorkerCounters& counters,
                const dataplane::Memory& memory) {
    for (const auto& [stage, volume] :
         {std::pair{"published", &counters.published}, {"delivered", &counters.delivered}}) {
        const Labels staged = labels + Labels{{"stage", stage}};
        metrics.add("frames_total", "Frames taken from publishers and given to subscribers.",
                    staged, volume->frames.get());
        metrics.add("frame_bytes_total", "Body bytes of those frames.", staged,
                    volume->bytes.get());
    }
    metrics.add_by_reason("frames_dropped_total", "Frames that somebody did not get.", labels,
                          counters.frame_drops);
    metrics.add_by_reason("bundles_dropped_total",
                          "Bundles thrown away, which their flows send again.", labels,
                          counters.bundle_drops);
    metrics.add_by_reason("clients_evicted_total", "Clients that the gateway disconnected.", labels,
                          counters.evictions);
    metrics.add_by_reason("subscriptions_refused_total", "Subscriptions that were not made.",
                          labels, counters.subscription_refusals);
    metrics.add("dead_letters_total", "Frames moved to a dead-letter queue.", labels,
                counters.dead_letters.get());
    metrics.add("gaps_total", "Gap notices given to subscribers.", labels, counters.gaps.get());
    metrics.add("relayed_bundles_total", "Bundles passed on for other gateways.", labels,
                counters.bundles_relayed.get());
    metrics.add("relayed_bytes_total", "Payload bytes of those bundles.", labels,
                counters.bytes_relayed.get());
    metrics.add("relayed_bundles_marked_total",
                "Those that met a queue, which slows their origins.", labels,
                counters.bundles_marked.get());
    metrics.add("ring_depth", "Bundles committed to the worker's lanes and not yet sent.", labels,
                counters.ring_depth.get());
    metrics.add("worker_busy_seconds_total", "Time spent in polls that found work.", labels,
                in_seconds(std::chrono::nanoseconds(counters.busy_ns.get())));
    metrics.add("worker_spin_seconds_total", "Time spent in polls that found none.", labels,
                in_seconds(std::chrono::nanoseconds(counters.spin_ns.get())));
    metrics.add("worker_longest_turn_seconds", "The longest poll of the last 30 to 60 seconds.",
                labels, in_seconds(std::chrono::nanoseconds(counters.longest_turn_ns.get())));
    metrics.add("worker_task_ticks_total", "Times that a timer visited a connection or a lane.",
                labels, counters.task_ticks.get());
    metrics.add("worker_tenants", "Tenants that have clients, flows or frames on the worker.",
                labels, counters.tenants.get());
    metrics.add("subscription_holds_total",
                "Times that a full subscription began to hold its publishers back.", labels,
                counters.holds.get());
    metrics.add("connection_memory_bytes",
                "What connections, rings and lanes take of the worker's memory.", labels,
                memory.connection_bytes());
    metrics.add("worker_sleeps_total", "Times that the worker went to sleep.", labels,
                counters.sleeps.get());
    for (const auto& [name, pool] : {std::pair{"published", &memory.published},
                                     {"received", &memory.received},
                                     {"headers", &memory.headers}}) {
        const Labels pooled = labels + Labels{{"pool", name}};
        metrics.add("pool_used_bytes", "Buffer memory in use.", pooled, pool->used_bytes());
        metrics.add("pool_size_bytes", "Buffer memory in all.", pooled, pool->total_bytes());
    }
}

void add_dpdk_queue(Metrics& metrics, const Labels& labels, const nic::dpdk::Counters& counters) {
    const auto add_direction = [&](const char* direction, const Counter& packets,
                                   const Counter& bytes) {
        const Labels directed = labels + Labels{{"direction", direction}};
        metrics.add("dpdk_packets_total", "Ethernet frames on the DPDK port.", directed,
                    packets.get());
        metrics.add("dpdk_bytes_total", "Bytes of those frames.", directed, bytes.get());
    };
    add_direction("sent", counters.packets_out, counters.bytes_out);
    add_direction("received", counters.packets_in, counters.bytes_in);
    metrics.add("dpdk_hand_offs_total", "Packets passed to another worker.", labels,
                counters.hand_offs.get());
    constexpr std::string_view drops_help =
        "Packets that the port or a lane's stream did not take.";
    metrics.add_by_reason("dpdk_packets_dropped_total", drops_help,
                          labels + Labels{{"layer", "port"}}, counters.drops);
    const nic::reliable::Counters& stream = counters.reliable;
    metrics.add_by_reason("dpdk_packets_dropped_total", drops_help,
                          labels + Labels{{"layer", "stream"}}, stream.drops);
    metrics.add("dpdk_packets_lost_total", "Sent packets that were declared lost.", labels,
                stream.packets_lost.get());
    metrics.add("dpdk_resent_bytes_total", "Stream bytes sent again.", labels,
                stream.bytes_resent.get());
    metrics.add("dpdk_probe_timeouts_total", "Acknowledgements that were overdue.", labels,
                stream.probe_timeouts.get());
    metrics.add("dpdk_rebindings_total", "Times that a lane followed its peer to a new address.",
                labels, stream.rebindings.get());
    metrics.add("dpdk_mtu_black_holes_total", "Times that a lane had to shrink its packets.",
                labels, stream.mtu_black_holes.get());
}

// Workers may share a core, so the core alone would not tell their series apart.
Labels labels_of_worker(const Config& config, unsigned worker) {
    return {{"core", std::to_string(config.worker_cores[worker])},
            {"worker", std::to_string(worker)}};
}

void add_link_up(Metrics& metrics, const std::string& peer, bool is_up) {
    metrics.add("link_up", "Whether the link and all its lanes are up.", {{"peer", peer}}, is_up);
}

void add_link(Metrics& metrics, const Status::Link& link) {
    const Labels labels{{"peer", link.peer}};
    add_link_up(metrics, link.peer, link.state == "up");
    for (const char* transport : {"dpdk", "uring"}) {
        metrics.add("link_lanes", "Lanes that are up.", labels + Labels{{"transport", transport}},
                    std::ranges::count(link.lanes, transport, &Status::Lane::transport));
    }
    metrics.add("link_dpdk_fallback", "Whether both ends have a DPDK port, and a lane is on uring.",
                labels, link.has_fallen_back);
    for (const auto& [direction, bytes] :
         {std::pair{"sent", link.totals.bytes_sent}, {"received", link.totals.bytes_received}}) {
        metrics.add("link_bytes_total", "Bytes on the link's lanes, before encryption.",
                    labels + Labels{{"direction", direction}}, bytes);
    }
    metrics.add("link_key_updates_total", "Changes of sending key on the link's lanes.", labels,
                link.key_updates);
    metrics.add("link_packets_total", "Packets with data that the link's lanes sent.", labels,
                link.totals.packets_sent);
    metrics.add("link_retransmits_total", "Those that had to be sent again.", labels,
                link.totals.packets_lost);
    metrics.add("link_backlog", "Bundles that wait for the link's lanes.", labels,
                link.totals.backlog);
    if (const auto& measures = link.measures) {
        metrics.add("link_rtt_seconds", "Round-trip time, without the gateways' own queues.",
                    labels, measures->rtt_ms / 1e3);
        metrics.add("link_jitter_seconds", "Its mean deviation.", labels,
                    measures->jitter_ms / 1e3);
        metrics.add("link_loss_ratio",
                    "The share of packets lost of late, while the link was not full.", labels,
                    measures->loss);
        metrics.add("link_send_latency_seconds", "How long bundles wait for a lane.", labels,
                    measures->send_latency_ms / 1e3);
        metrics.add("link_cost", "Cresco's composite cost.", labels, measures->cost);
    }
}

void add_route(Metrics& metrics, const ctrl::Topology::Route& route) {
    const Labels labels{{"destination", route.destination}};
    metrics.add("route_hops", "Links on the path to a gateway; 0 while there is none.", labels,
                route.path.size());
    metrics.add("route_changes_total", "Times that frames moved to another path.", labels,
                route.changes);
    if (!route.path.empty()) {
        metrics.add("route_rtt_seconds", "The sum of those links' round-trip times.", labels,
                    route.rtt_ms / 1e3);
    }
}

void add_control(Metrics& metrics, const Status& status) {
    for (const auto& [reason, count] : status.control_drops) {
        metrics.add("control_messages_dropped_total",
                    "Control messages that could not be passed on.",
                    {{"reason", std::string(reason)}}, count);
    }
    for (const auto& [outcome, count] : status.calls) {
        metrics.add("calls_total", "Calls by this gateway's clients.",
                    {{"outcome", std::string(outcome)}}, count);
    }
    metrics.add("agents", "Clients that serve calls here.", {}, status.agents.size());
    for (const char* state : {"active", "stale", "lost"}) {
        metrics.add("watched_gateways", "Gateways that have sent this global a watchdog tick.",
                    {{"state", state}},
                    std::ranges::count(status.watched, state, &Status::Watched::state));
    }
}

void add_traffic(Metrics& metrics, const Status::Traffic& traffic, std::size_t own_shards) {
    for (std::size_t shard = 0; shard < traffic.shards->size(); ++shard) {
        const dataplane::ShardTraffic& counters = (*traffic.shards)[shard];
        if (shard >= own_shards && counters.received.frames.get() == 0) {
            continue;
        }
        const Labels labels{{"peer", traffic.peer}, {"shard", std::to_string(shard)}};
        for (const auto& [direction, volume] :
             {std::pair{"sent", &counters.sent}, {"received", &counters.received}}) {
            const Labels directed = labels + Labels{{"direction", direction}};
            metrics.add("flow_frames_total", "Frames to and from a gateway, by the origin's shard.",
                        directed, volume->frames.get());
            metrics.add("flow_bytes_total", "Body bytes of those frames.", directed,
                        volume->bytes.get());
        }
        metrics.add("flow_bundles_resent_total",
                    "Bundles sent again after a loss or a change of path.", labels,
                    counters.bundles_resent.get());
        for (const auto& [stage, copies] : {std::pair{"sent", &counters.copies_sent},
                                            {"arrived", &counters.copies_arrived},
                                            {"won", &counters.copies_won}}) {
            metrics.add("flow_copies_total",
                        "Bundles on a spare path, as hedges or twins. One that won came first.",
                        labels + Labels{{"stage", stage}}, copies->get());
        }
        metrics.add("flow_copy_bytes_total", "Payload bytes sent on a spare path.", labels,
                    counters.copy_bytes.get());
    }
}

} // namespace

void add_dpdk_port(Metrics& metrics, const Config& config, const std::string& name,
                   nic::dpdk::Port& port) {
    const Labels labels{{"port", name}};
    metrics.add("dpdk_port_up", "Whether the DPDK port has a link.", labels, port.is_up());
    metrics.add("dpdk_buffers_free", "Packet buffers not in use.", labels, port.buffers_free());
    metrics.add("dpdk_packets_missed_total", "Packets that the device had no room for.", labels,
                port.packets_missed());
    for (unsigned worker = 0; worker < config.workers; ++worker) {
        add_dpdk_queue(metrics, labels_of_worker(config, worker) + labels,
                       port.queue(worker).counters());
    }
}

std::string Metrics::text() && {
    std::vector<prometheus::MetricFamily> families;
    families.reserve(families_.size());
    for (auto& [name, family] : families_) {
        families.push_back(std::move(family));
    }
    return prometheus::TextSerializer().Serialize(families);
}

std::string metrics_text(const Host& host, const Status& status, bool is_public) {
    Report report{.is_public = is_public};
    for (const Reporter& reporter : status.reporters) {
        reporter(report);
    }
    Metrics& metrics = report.metrics;
    metrics.add("info", "Which gateway this is.",
                {{"node", host.identity.node()}, {"version", TRUNKLINE_VERSION}}, 1);
    metrics.add("uptime_seconds", "Time since the start.", {}, in_seconds(status.uptime));
    metrics.add("draining", "1 from SIGTERM until the exit.", {}, status.is_draining ? 1 : 0);
    metrics.add("subscriptions", "Subscriptions of this gateway's clients.", {},
                status.subscriptions.size());
    for (const auto& [port, refusals] : host.refusals.by_port()) {
        metrics.add_by_reason("connections_refused_total", "Connections that were turned away.",
                              {{"port", std::string(port)}}, refusals);
    }
    for (unsigned worker = 0; worker < host.config.workers; ++worker) {
        const Labels labels = labels_of_worker(host.config, worker);
        add_worker(metrics, labels, host.dataplane.counters(worker), host.dataplane.memory(worker));
        metrics.add("clients", "Data connections of clients.", labels,
                    status.clients_by_worker[worker]);
        metrics.add("worker_queue_depth", "Messages on their way from other workers.", labels,
                    host.dataplane.queue_depth(worker));
    }
    if (nic::dpdk::Port* port = host.dpdk.find()) {
        add_dpdk_port(metrics, host.config, "lanes", *port);
    }
    for (const Status::Link& link : status.links) {
        add_link(metrics, link);
    }
    for (const Status::Dial& dial : status.dials) {
        if (dial.peer.empty()) { // It has never answered, so its address stands for its name.
            add_link_up(metrics, dial.target, false);
        }
    }
    for (const ctrl::Topology::Route& route : status.routes) {
        add_route(metrics, route);
    }
    add_control(metrics, status);
    metrics.add("inferred_link_attempts_total", "Dials to gateways known only from advertisements.",
                {}, status.inference_attempts);
    for (const Status::Traffic& traffic : status.traffic) {
        add_traffic(metrics, traffic, host.config.dataplane_shards);
    }
    return std::move(metrics).text();
}

} // namespace trunkline::gateway
