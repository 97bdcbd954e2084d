#include "ctrl/control_core.hh"

namespace trunkline::ctrl {
namespace {

constexpr auto fault_names = std::to_array<std::pair<wire::Fault, std::string_view>>(
    {{wire::Fault::refused, "refused"},
     {wire::Fault::no_such_node, "no_such_node"},
     {wire::Fault::unreachable, "unreachable"},
     {wire::Fault::timed_out, "timed_out"},
     {wire::Fault::failed, "failed"},
     {wire::Fault::busy, "busy"}});

} // namespace

Status ControlCore::status() const {
    const Time now = Clock::now();
    Status status{.routes = routes_of(mesh_), .inference_attempts = mesh_.inference().attempts()};
    links_.describe(status, now);
    for (const auto& [run, peer] : mesh_.peers().all()) {
        if (const std::string name = name_of(run); mesh_.peers().named(name) == run) {
            status.traffic.push_back({name, peer.traffic});
        }
    }
    for (const AgentName& agent : calls_.agents().names()) {
        status.agents.push_back({agent.node, agent.tenant});
    }
    for (const auto& [name, gateway] : watchdog_.census().gateways()) {
        status.watched.push_back({name, ctrl::name_of(gateway.liveness), now - gateway.last_tick});
    }
    const CallDispatcher::Counters& calls = calls_.counters();
    status.calls = {{"answered", calls.answered}};
    for (const auto& [fault, name] : fault_names) {
        status.calls.emplace_back(name, calls.failed.contains(fault) ? calls.failed.at(fault) : 0);
    }
    status.control_drops = {{"no_route", mesh_.message_router().undeliverable()},
                            {"expired", calls.expired},
                            {"unreachable", calls.unreachable},
                            {"no_room", calls.no_room}};
    return status;
}

std::vector<Status::Link> ControlCore::link_status() const {
    Status status;
    links_.describe(status, Clock::now());
    return std::move(status.links);
}

std::vector<std::string> ControlCore::unconfirmed() {
    return mesh_.names_of(mesh_.departures().unconfirmed());
}

std::vector<KnownGateway> ControlCore::gateways() const {
    std::vector<KnownGateway> known{
        {host_.identity.node(), host_.identity, host_.config.is_global}};
    for (const auto& [run, entry] : mesh_.directory().entries()) {
        if (run != mesh_.self().run && entry.advert && mesh_.peers().named(entry.name) == run) {
            known.push_back({entry.name, entry.identity, entry.is_global()});
        }
    }
    return known;
}

bool ControlCore::is_gateway(const std::string& node) const {
    return node == host_.identity.node() || mesh_.peers().named(node);
}

std::set<std::string> ControlCore::absent_gateways() const {
    std::set<std::string> names;
    for (const auto& [run, peer] : mesh_.peers().all()) {
        if (const Directory::Entry& entry = *mesh_.directory().find(run);
            peer.reach >= dataplane::Reach::unreachable && entry.interests->bytes() > 0) {
            names.insert(entry.name);
        }
    }
    return names;
}

std::vector<std::string> ControlCore::path_to(const std::string& node) const {
    const routing::Path* path = mesh_.router().path_to(mesh_.peers().named(node).value_or(0));
    return path != nullptr ? mesh_.names_of(path->hops) : std::vector<std::string>();
}

Duration ControlCore::round_trip_to(RunId run) const {
    const routing::Path* path = mesh_.router().path_to(run);
    const double ms = path != nullptr ? mesh_.directory().rtt_ms_along(path->hops) : 0;
    return std::chrono::duration_cast<Duration>(ms * std::chrono::milliseconds(1));
}

std::vector<std::string> ControlCore::gateways_wanting(std::span<const dataplane::TenantId> tenants,
                                                       std::string_view topic) const {
    std::vector<std::string> nodes;
    for (const auto& [run, peer] : mesh_.peers().all()) {
        const Directory::Entry& entry = *mesh_.directory().find(run);
        const auto wants = [topic, wanted = entry.interests->snapshot()](
                               dataplane::TenantId tenant) { return wanted->has(tenant, topic); };
        if (peer.reach == dataplane::Reach::routed && std::ranges::any_of(tenants, wants)) {
            nodes.push_back(entry.name);
        }
    }
    return nodes;
}

} // namespace trunkline::ctrl
