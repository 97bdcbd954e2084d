#pragma once

#include "ctrl/own_actions.hh"

namespace trunkline::ctrl::tunnel {

/// A gateway's TCP tunnels: it ties their parts to the calls, the status and the clock.
class Tunnels {
public:
    /// Opens the ports. Throws std::runtime_error, naming the remedy.
    Tunnels(const Host& host, const StateDir& state_dir, MeshDriver& driver, OwnActions& actions,
            Inspector& inspector);
    ~Tunnels();

private:
    class Parts;
    std::unique_ptr<Parts> parts_;
};

} // namespace trunkline::ctrl::tunnel
