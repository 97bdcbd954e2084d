#pragma once

#include "base/event/sockets.hh"
#include "services/tunnel/settings.hh"

#include <span>

namespace trunkline::gateway::tunnel {

/// Those of a target's addresses that the rules let a tunnel dial. A rule with a name allows
/// whatever that very name resolves to.
std::vector<IpAddress> allowed_addresses(std::span<const TunnelRule> rules, const HostPort& target,
                                         std::vector<IpAddress> resolved);

/// Reaches targets for the far ends of tunnels, on the setup thread. A name is resolved once, and
/// only the addresses that passed `tunnel_allow` are dialled.
class Dialler {
public:
    struct Result {
        std::shared_ptr<Descriptor> socket;
        std::string error;
        bool is_refusal = false; // By `tunnel_allow`.
    };
    using Done = std::function<void(Result)>;

    Dialler(Loop& setup, const Config& config) : setup_(setup), config_(config) {}

    /// Stops short of dialling.
    void check(const HostPort& target, const Done& done) const;
    void dial(const HostPort& target, const Done& done) const;

private:
    void find(const HostPort& target, const Done& failed,
              const std::function<void(std::vector<IpAddress>)>& found) const;
    void race(const HostPort& target, std::span<const IpAddress> allowed, Time deadline,
              const Done& done) const;

    Loop& setup_;
    const Config& config_;
};

} // namespace trunkline::gateway::tunnel
