#include "gateway/admin/actions.hh"

#include "base/text/json.hh"
#include "gateway/admin/status_collector.hh"

namespace trunkline::gateway {
namespace {

using ctrl::Liveness;
using ctrl::Watchdog;
using Listing = std::vector<Watchdog::Listed>;

std::string region_of(const std::string& node) {
    return node.substr(0, node.find('_'));
}

std::string render_agents(const Listing& listing) {
    Json agents = Json::array();
    for (const auto& [node, gateway, tenant, liveness] : listing) {
        agents.push_back({{"node", node},
                          {"region_id", region_of(node)},
                          {"agent_id", node.substr(node.find('_') + 1)},
                          {"gateway", gateway},
                          {"tenant", tenant.empty() ? Json() : Json(tenant)},
                          {"state", name_of(liveness)}});
    }
    return dump({{"agents", agents}});
}

// A region is as alive as the best of its gateways.
std::string render_regions(const Listing& listing) {
    std::map<std::string, std::pair<Liveness, unsigned>> found;
    for (const Watchdog::Listed& listed : listing) {
        auto& [liveness, count] =
            found.try_emplace(region_of(listed.node), Liveness::lost, 0).first->second;
        liveness = std::min(liveness, listed.liveness);
        ++count;
    }
    Json regions = Json::array();
    for (const auto& [name, region] : found) {
        regions.push_back(
            {{"name", name}, {"agents", region.second}, {"state", name_of(region.first)}});
    }
    return dump({{"regions", regions}});
}

} // namespace

Actions::Actions(const Host& host) : host_(host) {
    add_open("ping", [&host](const proto::Call&, const Answered& done) {
        const char* type = host.config.is_global ? "global_controller" : "regional_controller";
        done({std::nullopt,
              dump({{"action", "pong"}, {"remote_ts", wall_clock_ms()}, {"type", type}})});
    });
    for (const char* action : {"getnetworkstate", "listagents", "listregions"}) {
        add(action, [this](const proto::Call& call, const Answered& done) { list(call, done); });
    }
}

Listing Actions::list_for(const std::string& tenant) const {
    Listing listing = host_.core.watched_nodes();
    if (!host_.config.is_superuser(tenant)) {
        std::erase_if(listing, [&](const Watchdog::Listed& listed) {
            return !listed.tenant.empty() && listed.tenant != tenant;
        });
    }
    return listing;
}

void Actions::serve(const proto::Call& call, const Answered& done) {
    if (const auto found = handlers_.find(call.action()); found != handlers_.end()) {
        found->second(call, done);
        return;
    }
    std::string known;
    for (const auto& [action, handler] : handlers_) {
        known.append(known.empty() ? "" : ", ").append(action);
    }
    done({wire::Fault::failed, "a gateway's actions are " + known});
}

void Actions::list(const proto::Call& call, const Answered& done) {
    const std::string& action = call.action();
    const std::string& tenant = call.caller_tenant();
    const StatusCollector::Rendered reply = host_.status.take_turn(tenant, done);
    if (!reply) {
        return;
    }
    if (action == "getnetworkstate") {
        host_.status.render_network_state(reply);
    } else {
        const auto render = action == "listagents" ? render_agents : render_regions;
        host_.status.render_elsewhere(
            [render, listing = list_for(tenant)] { return render(listing); }, reply);
    }
}

} // namespace trunkline::gateway
