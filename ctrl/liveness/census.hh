#pragma once

#include "ctrl/config.hh"
#include "ctrl/rpc/agents.hh"
#include "tls/identity.hh"

#include <set>

namespace trunkline::ctrl {

enum class Liveness : std::uint8_t { active, stale, lost };

std::string_view name_of(Liveness liveness);

/// The global's list of gateways and their agents, from their ticks and rosters.
class Census {
public:
    struct Gateway {
        std::uint64_t run = 0;
        Time last_tick{};
        Liveness liveness = Liveness::active;
        std::set<AgentName> agents;
        Duration extra_wait{}; // That its last tick announced.
    };

    explicit Census(const Config& config) : config_(config) {}

    void on_tick(const std::string& name, std::uint64_t run, Duration extra_wait, Time now);
    void on_roster(const std::string& name, std::uint64_t run, const proto::Roster& roster,
                   Time now);

    /// Returns when the next scan is due.
    Time poll(Time now);

    const std::map<std::string, Gateway>& gateways() const { return gateways_; }

private:
    Gateway& entry_for(const std::string& name, std::uint64_t run, Time now);

    const Config& config_;
    std::map<std::string, Gateway> gateways_;
    Time next_scan_{};
};

} // namespace trunkline::ctrl
