#pragma once

#include "services/tunnel/far_ends.hh"
#include "services/tunnel/near_ends.hh"

namespace trunkline::gateway::tunnel {

/// Cresco's stunnel actions, which `trunkline tunnel` uses too. A request and its answer are flat
/// JSON objects of strings, and the answer's `status` says how it went.
struct TunnelActions {
    static std::vector<std::string> names();

    /// A tunnel opens a port on this host, so it is for the gateway's own tenant and superusers.
    bool admits(const std::string& tenant) const;

    void serve(const std::string& action, const std::string& tenant, std::string_view payload,
               const Answered& done) const;

    const Host& host;
    ConnectionTable& table;
    NearEnds& near;
    FarEnds& far;
};

} // namespace trunkline::gateway::tunnel
