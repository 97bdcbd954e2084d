#pragma once

#include "ctrl/rpc/outcome.hh"
#include "services/tunnel/connection_table.hh"
#include "services/tunnel/listeners.hh"

#include <set>

namespace trunkline::gateway::tunnel {

/// Calls another gateway, or this one, as the tunnels' own tenant.
using CallGateway = std::function<void(const std::string& node, const char* action,
                                       std::string payload, Answered done)>;

/// The tunnels that listen on this gateway. It is on the control core.
class NearEnds {
public:
    struct End {
        Definition definition;
        std::shared_ptr<Usage> usage;
        bool is_configured = false;
        bool is_listening = true;
        bool is_checking = false;
        std::string_view far_state = "UNKNOWN";
        std::string last_error;

        /// Cresco's word for it.
        std::string_view state() const { return is_listening ? far_state : "DOWN"; }
    };
    /// The error is empty on success.
    using Done = std::function<void(const std::string& error)>;

    /// Opens the ports. Throws std::runtime_error for a configured one that cannot be had.
    NearEnds(const Host& host, ConnectionTable& table, const std::filesystem::path& dir,
             CallGateway call);

    const std::map<std::string, End>& all() const { return ends_; }

    /// A reload's two steps: the first on the setup thread, where it may throw, and then the
    /// second.
    void open_configured(const std::vector<TunnelSpec>& tunnels) { listeners_.configure(tunnels); }
    void reconfigure();

    /// It succeeds once the far gateway has allowed the target, the port is open and it is saved.
    void add(const Definition& definition, const Done& done);
    void remove(const std::string& id, const Done& done);

    /// Asks the far gateways about a third of the active tunnels in turn, and about all the others.
    /// It tries again for ports that were taken.
    void check_some();
    void describe(std::vector<TunnelStatus>& tunnels) const;

private:
    End& insert(const Definition& definition);
    void on_setup_thread(std::function<void()> work, const Done& done);
    void note_error(End& end, const std::string& error);
    void check(End& end);
    void on_accept(const std::string& id, const std::shared_ptr<Descriptor>& socket);
    void on_opened(const std::string& id, const Address& own, Descriptor socket,
                   const Outcome& outcome);

    const Host& host_;
    ConnectionTable& table_;
    CallGateway call_;
    Listeners listeners_;
    std::map<std::string, End> ends_;
    std::set<std::string> changing_; // The ids that are being added or removed.
    unsigned turn_ = 0;
};

} // namespace trunkline::gateway::tunnel
