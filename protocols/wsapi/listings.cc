#include "protocols/wsapi/listings.hh"

#include "base/text/json.hh"
#include "protocols/wsapi/packing.hh"

namespace trunkline::gateway::wsapi {
namespace {

struct Node {
    std::string region;
    std::string agent;
    std::string mode;
    std::map<std::string, std::string> plugins; // Ids by name.
};
using Nodes = std::map<std::string, Node>;

// Only a global has a census, so the gateways come from advertisements.
Nodes nodes_of(const std::string& answer, const std::vector<Gateway>& gateways) {
    Nodes nodes;
    for (const Gateway& gateway : gateways) {
        nodes[gateway.node] = {gateway.identity.region,
                               gateway.identity.agent,
                               gateway.is_global ? "GLOBAL" : "REGION",
                               {{"io.cresco.stunnel", "stunnel"}}};
    }
    nodes[gateways.front().node].plugins["io.cresco.wsapi"] = plugin_id(gateways.front().node);
    for (const Json listed = Json::parse(answer); const Json& agent : listed.at("agents")) {
        if (agent.at("state") != "lost" && agent.at("node") != agent.at("gateway")) {
            nodes.try_emplace(agent.at("node"),
                              Node{agent.at("region_id"), agent.at("agent_id"), "AGENT"});
        }
    }
    return nodes;
}

Json regions_of(const Nodes& nodes, const std::vector<Gateway>& gateways) {
    std::map<std::string, unsigned> counts;
    for (const auto& [name, node] : nodes) {
        ++counts[node.region];
    }
    Json regions = Json::array();
    for (const auto& [name, count] : counts) {
        const auto gateway = std::ranges::find(gateways, name, region_of);
        const bool is_local = gateway == gateways.begin();
        regions.push_back({{"name", name},
                           {"type", is_local ? "local" : "bridged"},
                           {"agents", std::to_string(count)}});
        if (!is_local && gateway != gateways.end()) {
            regions.back()["bridged_agent"] = gateway->identity.agent;
        }
    }
    return regions;
}

Json agents_of(const Nodes& nodes) {
    Json agents = Json::array();
    for (const auto& [name, node] : nodes) {
        agents.push_back({{"agent_id", node.agent},
                          {"region_id", node.region},
                          {"plugins", std::to_string(node.plugins.size())},
                          {"status_desc", dump({{"mode", node.mode}})},
                          {"environment", "unknown"},
                          {"location", "unknown"},
                          {"platform", "trunkline"}});
    }
    return agents;
}

Json plugins_of(const Nodes& nodes) {
    Json plugins = Json::array();
    for (const auto& [name, node] : nodes) {
        for (const auto& [plugin, id] : node.plugins) {
            plugins.push_back({{"pluginname", plugin},
                               {"name", id},
                               {"region", node.region},
                               {"agent", node.agent}});
        }
    }
    return plugins;
}

} // namespace

Fields render_listing(const Request& request, const std::string& answer,
                      const std::vector<Gateway>& gateways) {
    Nodes nodes = nodes_of(answer, gateways);
    const std::string region = request.field("action_region");
    const std::string agent = request.field("action_agent");
    std::erase_if(nodes, [&](const auto& entry) {
        return (!region.empty() && entry.second.region != region) ||
               (!agent.empty() && entry.second.agent != agent);
    });
    const std::string kind = request.field("action").substr(std::string_view("list").size());
    const Json list = kind == "regions"  ? regions_of(nodes, gateways)
                      : kind == "agents" ? agents_of(nodes)
                                         : plugins_of(nodes);
    return {{kind + "list", pack(dump({{kind, list}}))}};
}

std::string nest_inventories(const std::vector<Inventory>& inventories) {
    Json children = Json::object();
    for (const auto& [node, json, error] : inventories) {
        children[node] =
            error.empty()
                ? Json::parse(json)
                : Json{{"node", node}, {"metrics_by_source", Json::object()}, {"error", error}};
    }
    Json root = children[inventories.front().node];
    children.erase(inventories.front().node);
    root["children"] = children;
    return dump(root);
}

} // namespace trunkline::gateway::wsapi
