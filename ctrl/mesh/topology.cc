#include "ctrl/mesh/topology.hh"

#include "ctrl/mesh/mesh.hh"

#include <ranges>

namespace trunkline::ctrl {
namespace {

void describe_spares(const Mesh& mesh, RunId run, Time now, Topology::Route& route) {
    const Peers::Peer& peer = mesh.peers().all().at(run);
    for (const std::vector<RunId>& path : mesh.spares().paths_to(run, peer.path)) {
        route.spares.push_back({mesh.names_of(path), mesh.directory().rtt_ms_along(path)});
    }
    route.spare_answers = mesh.spares().answers(run);
    for (const dataplane::ShardTraffic& shard : *peer.traffic) {
        route.copies_sent += shard.copies_sent.get();
        route.copies_arrived += shard.copies_arrived.get();
        route.copies_won += shard.copies_won.get();
        route.is_spare_winning |=
            now - Time(Duration(shard.copy_won_at_ns.get())) < std::chrono::seconds(1);
    }
}

} // namespace

Topology::Node node_of(const Mesh& mesh, const proto::Advert& advert) {
    Topology::Node node{mesh.name_of(advert.run()), advert.region(), advert.is_global()};
    for (const proto::Advert::Address& address : advert.addresses()) {
        node.addresses.push_back(
            HostPort{address.ip(), static_cast<std::uint16_t>(address.port())}.to_string());
    }
    for (const proto::Advert::Edge& told : advert.edges()) {
        if (const Directory::Entry* peer = mesh.directory().find(told.peer())) {
            const routing::Edge edge = edge_of(told);
            node.edges.push_back({peer->name, edge.rtt_ms, told.cost(), edge.loss, told.lanes(),
                                  told.is_inferred(), edge.is_backup, edge.is_no_transit,
                                  edge.is_metered});
        }
    }
    return node;
}

std::vector<Topology::Route> routes_of(const Mesh& mesh) {
    std::map<std::string, Topology::Route> routes;
    for (const auto& [run, peer] : mesh.peers().all()) {
        Topology::Route& route = routes[mesh.name_of(run)];
        route.destination = mesh.name_of(run);
        route.changes += peer.path_changes;
        if (peer.reach != dataplane::Reach::routed || !route.path.empty()) {
            continue;
        }
        route.path = mesh.names_of(peer.path);
        const Directory::Entry* first = mesh.directory().find(peer.path.front());
        route.is_via_global = peer.path.size() == 2 && first != nullptr && first->is_global();
        route.rtt_ms = mesh.directory().rtt_ms_along(peer.path);
        const Router::Probes probes = mesh.router().probes_of(run);
        route.probed_ms = probes.chosen;
        route.direct_ms = probes.direct;
        route.via_global_ms = probes.via_global;
    }
    const auto by_name = routes | std::views::values;
    return {by_name.begin(), by_name.end()};
}

Topology topology_of(const Mesh& mesh, Time now) {
    Topology topology{.observer = mesh.directory().own().name, .routes = routes_of(mesh)};
    for (Topology::Route& route : topology.routes) {
        if (!route.path.empty()) {
            describe_spares(mesh, mesh.peers().named(route.destination).value(), now, route);
        }
    }
    for (const auto& [run, entry] : mesh.directory().entries()) {
        if (entry.advert) {
            topology.nodes.push_back(node_of(mesh, *entry.advert));
            topology.nodes.back().age = now - entry.advertised_at;
        }
    }
    std::ranges::sort(topology.nodes, {}, &Topology::Node::name);
    return topology;
}

} // namespace trunkline::ctrl
