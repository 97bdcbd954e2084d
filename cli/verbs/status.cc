#include "cli/output/report.hh"
#include "cli/verbs/verbs.hh"

#include <sstream>

namespace trunkline::cli {
namespace {

void write_links(std::ostream& out, Json links) {
    for (Json& link : links) {
        link["lanes"] = std::to_string(link["lanes"].size()) + "/" + cell(link, "lanes_wanted");
        link["loss"] = percentage(link, "loss");
    }
    write_section(out, "Links", links,
                  {"peer", "state", "address", "dialled", "inferred", "transport", "lanes",
                   "rtt_ms", "loss", "bytes_sent", "bytes_received"});
    for (const Json& link : links) {
        for (const auto& [name, label] :
             {std::pair{"transport_note", "not on dpdk"}, {"last_error", "last error"}}) {
            if (const std::string note = cell(link, name); note != "-") {
                out << "  " << cell(link, "peer") << ": " << label << ": " << note << '\n';
            }
        }
    }
}

void write_port(std::ostream& out, std::string_view label, const Json& port) {
    if (port.is_null()) {
        out << label << ": off\n";
        return;
    }
    out << label << ": " << cell(port, "driver") << " at " << cell(port, "address")
        << (member(port, "up") == true ? ", up" : ", down");
    out << (port.contains("mac") ? ", MAC " + cell(port, "mac") : "") << '\n';
    if (const std::string fault = cell(port, "fault"); fault != "-") {
        out << "  " << fault << '\n';
    }
}

std::string status_text(const Json& status) {
    std::ostringstream out;
    out << cell(status, "node") << (member(status, "is_global") == true ? " (global)" : "")
        << ": version " << cell(status, "version") << ", up " << cell(status, "uptime_s") << " s, "
        << cell(status, "shards") << " shards\n"
        << "Cipher: " << cell(status, "cipher") << '\n';
    write_reload(out, member(status, "reload"));
    write_port(out, "DPDK", member(status, "dpdk"));
    if (const Json& port = member(status, "feed_dpdk"); !port.is_null()) {
        write_port(out, "DPDK for feeds", port);
    }
    if (const Json& broker = member(status, "activemq"); !broker.is_null()) {
        out << "ActiveMQ: " << cell(broker, "broker")
            << (member(broker, "up") == true ? ", up" : ", down: " + cell(broker, "last_error"))
            << '\n';
    }
    write_section(out, "Workers", member(status, "workers"),
                  {"worker", "core", "clients", "frames_published", "frames_delivered", "busy_s"});
    write_links(out, member(status, "links"));
    write_section(out, "Dials", member(status, "dials"),
                  {"target", "state", "peer", "failures", "retry_in_ms", "last_error"});
    write_section(out, "Subscriptions", member(status, "subscriptions"),
                  {"client", "tenant", "topic", "when_behind", "behind_bytes", "slowing",
                   "selector", "pattern"});
    write_section(out, "Remote subscriptions", member(status, "remote_subscriptions"),
                  {"gateway", "tenant", "topic", "kind", "in_reach", "selector", "pattern"});
    if (member(status, "more_remote_subscriptions") == true) {
        out << "  and more: `trunkline explain TOPIC` tries them all\n";
    }
    write_section(out, "Topics that nobody wanted", member(status, "unwanted_topics"),
                  {"tenant", "topic", "frames", "age_s"});
    if (const Json& store = member(status, "store"); !store.is_null()) {
        write_store(out, store);
    }
    if (const Json& tunnels = member(status, "tunnels"); !tunnels.empty()) {
        write_tunnels(out, tunnels);
    }
    if (const Json& feeds = member(status, "feeds"); !feeds.empty()) {
        write_section(out, "Feeds", feeds,
                      {"name", "direction", "address", "transport", "topic", "state", "datagrams",
                       "dropped", "missed"});
    }
    write_section(out, "Agents", member(status, "agents"), {"node", "tenant"});
    if (member(status, "is_global") == true) {
        write_section(out, "Watched", member(status, "watched"),
                      {"node", "state", "since_tick_ms"});
    }
    return out.str();
}

} // namespace

void status(const client::Options& gateway, bool as_json) {
    print_report(client::Control(gateway).status(), as_json, status_text);
}

} // namespace trunkline::cli
