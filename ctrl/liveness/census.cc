#include "ctrl/liveness/census.hh"

#include <algorithm>

namespace trunkline::ctrl {
namespace {

constexpr std::size_t gateways_listed_max = 4096;
constexpr std::size_t agents_per_gateway_max = 65536;

bool is_well_formed(const proto::Roster::Agent& agent) {
    return tls::tenant_error(agent.tenant()).empty() &&
           agent.node().size() <= 2 * tls::name_bytes_max + 1;
}

} // namespace

std::string_view name_of(Liveness liveness) {
    return std::array{"active", "stale", "lost"}.at(static_cast<std::size_t>(liveness));
}

Census::Gateway& Census::entry_for(const std::string& name, std::uint64_t run, Time now) {
    if (gateways_.size() == gateways_listed_max && !gateways_.contains(name)) {
        gateways_.erase(std::ranges::min_element(
            gateways_, {}, [](const auto& entry) { return entry.second.last_tick; }));
    }
    Gateway& gateway = gateways_[name];
    if (gateway.run != run) {
        gateway = {run, now};
    }
    return gateway;
}

void Census::on_tick(const std::string& name, std::uint64_t run, Duration extra_wait, Time now) {
    Gateway& gateway = entry_for(name, run, now);
    gateway.last_tick = now;
    gateway.extra_wait = extra_wait;
    gateway.liveness = Liveness::active;
}

void Census::on_roster(const std::string& name, std::uint64_t run, const proto::Roster& roster,
                       Time now) {
    std::set<AgentName>& agents = entry_for(name, run, now).agents;
    if (roster.is_complete()) {
        agents.clear();
    }
    for (const proto::Roster::Agent& agent : roster.gone()) {
        agents.erase({agent.tenant(), agent.node()});
    }
    for (const proto::Roster::Agent& agent : roster.present()) {
        if (is_well_formed(agent) && agents.size() < agents_per_gateway_max) {
            agents.insert({agent.tenant(), agent.node()});
        }
    }
}

Time Census::poll(Time now) {
    if (now >= next_scan_) {
        next_scan_ = now + config_.watchdog_interval * config_.watchdog_scan_multiplier;
        for (auto& [name, gateway] : gateways_) {
            if (now - gateway.last_tick - gateway.extra_wait >
                config_.watchdog_period * config_.watchdog_stale_multiplier) {
                gateway.liveness =
                    gateway.liveness == Liveness::active ? Liveness::stale : Liveness::lost;
            }
        }
    }
    return next_scan_;
}

} // namespace trunkline::ctrl
