#include "ctrl/liveness/watchdog.hh"

#include "ctrl/link/keepalive.hh"

namespace trunkline::ctrl {
namespace {

constexpr Duration search_spacing = std::chrono::milliseconds(100);

void encode(const AgentName& name, proto::Roster::Agent& encoded) {
    encoded.set_tenant(name.tenant);
    encoded.set_node(name.node);
}

} // namespace

Watchdog::Watchdog(Mesh& mesh, Agents& agents)
    : mesh_(mesh), agents_(agents), census_(mesh.self().config) {
    agents.on_change = [this](const AgentName& name, bool is_present) {
        tell_globals(name, is_present);
    };
}

void Watchdog::tell_globals(const AgentName& name, bool is_present) {
    proto::RoutedMessage routed;
    proto::Roster& roster = *routed.mutable_roster();
    encode(name, is_present ? *roster.add_present() : *roster.add_gone());
    for (const auto& [run, global] : globals_) {
        mesh_.router().send(run, routed);
    }
}

std::chrono::milliseconds Watchdog::extra_wait_for(RunId global) const {
    using std::chrono::milliseconds;
    const routing::Path* const path = mesh_.router().path_to(global);
    const Directory::Entry* const entry = mesh_.directory().find(global);
    const bool saves = path != nullptr && entry != nullptr && entry->advert &&
                       entry->advert->is_patient() &&
                       mesh_.directory().view().is_metered_along(mesh_.self().run, path->hops);
    const milliseconds usual = mesh_.self().config.watchdog_interval;
    return saves ? std::max<milliseconds>(Keepalive::metered_interval, usual) - usual
                 : milliseconds{};
}

void Watchdog::tick(RunId run, Global& global, Time now) {
    const Config& config = mesh_.self().config;
    proto::RoutedMessage routed;
    routed.set_tick(global.ticks);
    const std::chrono::milliseconds extra_wait = extra_wait_for(run);
    routed.set_extra_wait_ms(static_cast<std::uint32_t>(extra_wait.count()));
    if (!mesh_.router().send(run, routed)) {
        return;
    }
    global.next_tick = now + config.watchdog_interval + extra_wait;
    if (global.ticks++ % config.state_update_full_resend_ticks == 0) {
        routed.mutable_roster()->set_is_complete(true);
        for (const AgentName& name : agents_.names()) {
            encode(name, *routed.mutable_roster()->add_present());
        }
        mesh_.router().send(run, std::move(routed));
    }
}

void Watchdog::on_routed(const proto::RoutedMessage& routed, Time now) {
    const Directory::Entry* sender = mesh_.directory().find(routed.source());
    if (sender == nullptr || !mesh_.self().config.is_global) {
        return;
    }
    if (routed.has_tick()) {
        census_.on_tick(sender->name, routed.source(),
                        std::chrono::milliseconds(routed.extra_wait_ms()), now);
    } else if (routed.has_roster()) {
        census_.on_roster(sender->name, routed.source(), routed.roster(), now);
    }
}

Time Watchdog::poll(Time now) {
    if (now >= next_search_) {
        next_search_ = now + search_spacing;
        std::erase_if(globals_, [this](const auto& entry) {
            return !mesh_.peers().all().contains(entry.first);
        });
        for (const auto& [run, peer] : mesh_.peers().all()) {
            if (mesh_.directory().find(run)->is_global() && mesh_.is_known_to(run)) {
                globals_.try_emplace(run);
            }
        }
    }
    Time next = census_.poll(now);
    for (auto& [run, global] : globals_) {
        if (now >= global.next_tick) {
            tick(run, global, now);
        }
        next = std::min(next, global.next_tick > now ? global.next_tick : now + search_spacing);
    }
    return next;
}

std::vector<Watchdog::Listed> Watchdog::list() const {
    std::vector<Listed> listed;
    const auto add = [&](const std::string& gateway, Liveness liveness, const auto& agents) {
        listed.push_back({gateway, gateway, {}, liveness});
        for (const AgentName& agent : agents) {
            listed.push_back({agent.node, gateway, agent.tenant, liveness});
        }
    };
    add(mesh_.directory().own().name, Liveness::active, agents_.names());
    for (const auto& [name, gateway] : census_.gateways()) {
        add(name, gateway.liveness, gateway.agents);
    }
    return listed;
}

} // namespace trunkline::ctrl
