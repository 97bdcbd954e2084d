#pragma once

#include "base/event/sockets.hh"
#include "gateway/state/saved_file.hh"
#include "services/tunnel/fields.hh"

namespace trunkline::gateway::tunnel {

/// Where a tunnel listens.
HostPort listen_address(const Config& config, const TunnelSpec& spec);

/// The tunnels' ports, and the file of those that were added at run time. It is for the start and
/// for the setup thread. A method that throws std::runtime_error has changed nothing.
class Listeners {
public:
    using Accepted = std::function<void(const std::string& id, Descriptor socket)>;

    /// Reads the file, and opens the ports of the configured tunnels.
    Listeners(Loop& setup, const Config& config, const std::filesystem::path& dir,
              Accepted accepted);

    const std::vector<Definition>& saved() const { return saved_; }

    /// Makes these the configured tunnels. Each takes the place of a saved one with its id.
    void configure(const std::vector<TunnelSpec>& wanted);

    /// Opens the port of a tunnel that is saved already.
    void reopen(const TunnelSpec& spec);
    void add(const Definition& definition);
    void remove(const std::string& id);

private:
    Descriptor listen_where_allowed(const TunnelSpec& spec) const;
    void accept_on(const std::string& id, Descriptor listener);
    void replace(const std::vector<TunnelSpec>& leaving, const std::vector<TunnelSpec>& arriving);
    void require_unconfigured(const std::string& id) const;
    void save(std::vector<Definition> definitions);

    Loop& setup_;
    const Config& config_;
    const SavedFile file_;
    Accepted accepted_;
    std::vector<TunnelSpec> configured_;
    std::vector<Definition> saved_;
    std::map<std::string, Acceptor> acceptors_;
};

} // namespace trunkline::gateway::tunnel
