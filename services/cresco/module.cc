// What Cresco's programs expect of a gateway on any protocol: its advertisements as frames, and its
// links' figures as an inventory.

#include "gateway/admin/actions.hh"
#include "gateway/admin/report.hh"
#include "gateway/admin/status_collector.hh"
#include "services/cresco/adverts.hh"
#include "wire/properties.hh"

namespace trunkline::gateway::cresco {
namespace {

constexpr std::string_view type_property = "cresco_msg_type";

std::string render_route_lsa(const Topology::Node& node) {
    Json peers = Json::array();
    Json figures = Json::array();
    for (const Topology::Edge& edge : node.edges) {
        if (edge.lanes > 0) {
            peers.push_back(edge.peer);
            figures.push_back({rtt_of(edge), figure(edge.cost), edge.lanes});
        }
    }
    return dump({{"node", node.name},
                 {"region", node.region},
                 {"role", role_of(node)},
                 {"ts", wall_clock_ms()},
                 {"edgePaths", peers},
                 {"edgesNum", figures},
                 {"addrs", node.addresses}});
}

std::string render_inventory(const std::string& node,
                             const std::vector<ctrl::Status::Link>& links) {
    Json metrics = Json::array();
    for (const ctrl::Status::Link& link : links) {
        if (!link.measures) {
            continue;
        }
        std::string peer = link.peer;
        std::ranges::replace(peer, '-', '_');
        for (const auto& [name, value] : {std::pair{"rtt_ms", link.measures->rtt_ms},
                                          {"jitter_ms", link.measures->jitter_ms},
                                          {"tx_mbps", link.measures->sent_mb_per_s},
                                          {"rx_mbps", link.measures->received_mb_per_s},
                                          {"sendlat_ms", link.measures->send_latency_ms},
                                          {"backlog", link.totals.backlog}}) {
            metrics.push_back(
                {{"name", "link." + peer + "." + name}, {"value", rounded(value, 3)}});
        }
    }
    return dump(
        {{"node", node}, {"metrics_by_source", {{node + ":trunkline", {{"netlink", metrics}}}}}});
}

std::unique_ptr<Module> register_with(const Host& host) {
    // Cresco's clients ask for advertisements by selector.
    host.dataplane.set_advert_rule(
        [](std::string_view selector) { return selector.find(type_property) != selector.npos; });

    // Every gateway has every advertisement anyway, so each makes the frames for its own
    // subscribers.
    host.core.observe_adverts([&host](const Topology::Node& node) {
        offer_advert(host, "route_lsa", render_route_lsa(node),
                     host.config.net_route_advertise_interval);
    });
    host.actions.add("getmetricinventory", [&host](const proto::Call& call, const Answered& done) {
        if (const auto rendered = host.status.take_turn(call.caller_tenant(), done)) {
            host.status.render_elsewhere(
                [node = host.identity.node(), links = host.core.link_status()] {
                    return render_inventory(node, links);
                },
                rendered);
        }
    });
    return std::make_unique<Module>();
}

} // namespace

void offer_advert(const Host& host, std::string_view type, std::string_view body,
                  std::chrono::milliseconds interval,
                  std::optional<dataplane::TenantId> only_tenant) {
    using namespace std::chrono_literals;
    std::vector<std::byte> properties;
    wire::append_property(properties, {type_property, type});
    const wire::FrameFields fields{.topic = wire::global_topic,
                                   .properties = properties,
                                   .expires_at_ms =
                                       wall_clock_ms() + std::max(3000ms, 3 * interval).count(),
                                   .priority = 0,
                                   .text = true};
    std::vector<std::byte> frame(fields.head_bytes() + body.size());
    store(fields.write_head(frame.data(), body.size()), bytes_of(body));
    for (unsigned worker = 0; worker < host.config.workers; ++worker) {
        if (frame.size() <= wire::payload_bytes_max && !host.dataplane.is_congested(worker)) {
            host.dataplane.send(worker, dataplane::command::OfferAdvert{frame, only_tenant});
        }
    }
}

extern const ModuleType module_type{.create = register_with};

} // namespace trunkline::gateway::cresco
