#pragma once

#include "ctrl/liveness/census.hh"
#include "ctrl/mesh/mesh.hh"

namespace trunkline::ctrl {

/// Tells each global that this gateway lives and which agents it has, and keeps the census of those
/// that tell this one. No data is involved, so no load can make a gateway look dead.
class Watchdog {
public:
    Watchdog(Mesh& mesh, Agents& agents);

    void on_routed(const proto::RoutedMessage& routed, Time now);

    /// Returns when it is next due.
    Time poll(Time now);

    struct Listed {
        std::string node;
        std::string gateway; // The same as `node`, for a gateway.
        std::string tenant;  // Empty for a gateway.
        Liveness liveness;   // An agent's is its gateway's.
    };
    /// This gateway and its agents, and on a global all the others.
    std::vector<Listed> list() const;

    const Census& census() const { return census_; }

private:
    struct Global {
        Time next_tick{};
        std::uint64_t ticks = 0;
    };

    void tell_globals(const AgentName& name, bool is_present);
    std::chrono::milliseconds extra_wait_for(RunId global) const;
    void tick(RunId run, Global& global, Time now);

    Mesh& mesh_;
    const Agents& agents_;
    Census census_;
    std::map<RunId, Global> globals_;
    Time next_search_{};
};

} // namespace trunkline::ctrl
