#pragma once

#include "gateway/admin/actions.hh"

namespace trunkline::ctrl::tunnel {

class ConnectionTable;

/// A gateway's TCP tunnels: it ties their parts to the calls, the status and the clock.
class Tunnels {
public:
    /// Opens the ports. Throws std::runtime_error, naming the remedy.
    Tunnels(const Host& host, const StateDir& state_dir, ControlCore& driver, OwnActions& actions,
            StatusCollector& inspector);
    ~Tunnels();

    /// A reload's first step, on the setup thread. If it throws std::runtime_error, the ports are
    /// as they were.
    void open_configured(const Config& next);
    /// Its second, on the control core.
    void reconfigure(const Config& before);

    ConnectionTable& table();

private:
    class Parts;
    std::unique_ptr<Parts> parts_;
};

} // namespace trunkline::ctrl::tunnel
