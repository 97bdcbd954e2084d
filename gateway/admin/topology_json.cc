#include "gateway/admin/report.hh"

namespace trunkline::gateway {
namespace {

constexpr double unmeasured = -1;

Json json_of(const std::string& from, const Topology::Edge& edge) {
    return {{"from", from},
            {"to", edge.peer},
            {"rtt", rtt_of(edge)},
            {"cost", figure(edge.cost)},
            {"conns", edge.lanes},
            {"loss", rounded(edge.loss, 4)},
            {"up", edge.lanes > 0},
            {"inferred", edge.is_inferred},
            {"backup", edge.is_backup},
            {"noTransit", edge.is_no_transit},
            {"metered", edge.is_metered}};
}

const char* spare_state_of(const Topology::Route& route) {
    return route.spares.empty()   ? "none"
           : !route.spare_answers ? "standby"
           : *route.spare_answers ? "up"
                                  : "silent";
}

Json json_of(const std::string& from, const Topology::Route& route) {
    Json spares = Json::array();
    for (const Topology::Spare& spare : route.spares) {
        spares.push_back({{"path", spare.path}, {"rtt", figure(spare.rtt_ms)}});
    }
    return {{"from", from},
            {"to", route.destination},
            {"choice", route.path.size() == 1 ? "direct"
                       : route.is_via_global  ? "via-G"
                                              : "computed"},
            {"directRtt", figure(route.direct_ms)},
            {"viaGRtt", figure(route.via_global_ms)},
            {"path", route.path},
            {"rtt", figure(route.rtt_ms)},
            {"probedRtt", figure(route.probed_ms)},
            {"changes", route.changes},
            {"spares", spares},
            {"spareState", spare_state_of(route)},
            {"winner", route.is_spare_winning ? "spare" : "path"},
            {"copiesSent", route.copies_sent},
            {"copiesArrived", route.copies_arrived},
            {"copiesWon", route.copies_won}};
}

} // namespace

double figure(std::optional<double> value) {
    return value ? rounded(*value, 1) : unmeasured;
}

double rtt_of(const Topology::Edge& edge) {
    return edge.rtt_ms > 0 ? figure(edge.rtt_ms) : unmeasured;
}

const char* role_of(const Topology::Node& node) {
    return node.is_global ? "global" : "region";
}

Json network_state_of(const Topology& topology) {
    Json nodes = Json::array();
    Json edges = Json::array();
    Json routes = Json::array();
    for (const Topology::Node& node : topology.nodes) {
        nodes.push_back({{"node", node.name},
                         {"region", node.region},
                         {"role", role_of(node)},
                         {"addrs", node.addresses},
                         {"ageMs", node.age / std::chrono::milliseconds(1)}});
        for (const Topology::Edge& edge : node.edges) {
            edges.push_back(json_of(node.name, edge));
        }
    }
    for (const Topology::Route& route : topology.routes) {
        if (!route.path.empty()) {
            routes.push_back(json_of(topology.observer, route));
        }
    }
    return {{"observer", topology.observer},
            {"ts", wall_clock_ms()},
            {"nodes", nodes},
            {"edges", edges},
            {"routes", routes}};
}

} // namespace trunkline::gateway
