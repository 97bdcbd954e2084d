#pragma once

#include "ctrl/rpc/outcome.hh"
#include "services/tunnel/connection_table.hh"
#include "services/tunnel/dialler.hh"

namespace trunkline::gateway::tunnel {

/// Serves the calls of tunnels whose targets are behind this gateway. Each call names its target
/// and is checked anew, so either gateway can restart without telling the other.
class FarEnds {
public:
    FarEnds(const Host& host, ConnectionTable& table)
        : host_(host), table_(table), dialler_(host.setup, host.on_setup.config) {}

    /// Each throws std::invalid_argument for a malformed request.
    void check(const std::string& peer, const Fields& request, const Answered& done);
    void open(const std::string& peer, const Fields& request, const Answered& done);

    /// Resets the connections to targets that `tunnel_allow` no longer lists.
    void recheck();

    bool has(const std::string& id) const;

    /// Resets the connections of the tunnels with that id. False if there is none.
    bool remove(const std::string& id);

    void describe(std::vector<TunnelStatus>& tunnels) const;

private:
    struct End {
        HostPort target;
        std::shared_ptr<Usage> usage;
        Time asked_at;
        std::string last_error;
        bool is_refused = false;
        bool is_failing = false;
    };
    using Key = std::pair<std::string, std::string>; // The tunnel's id, and its near gateway.
    using Ask = void (Dialler::*)(const HostPort&, const Dialler::Done&) const;

    /// Null, after telling `done`, if there are too many.
    End* meet(const Key& key, const HostPort& target, const Answered& done);
    void ask_dialler(Ask ask, const Key& key, const HostPort& target, const Dialler::Done& done);
    void note(const Key& key, const Dialler::Result& result);
    static bool is_forgotten(const End& end, Time now);

    const Host& host_;
    ConnectionTable& table_;
    Dialler dialler_;
    std::map<Key, End> ends_;
};

} // namespace trunkline::gateway::tunnel
