#pragma once

#include "ctrl/host.hh"
#include "ctrl/lobby.hh"

#include <map>

namespace trunkline::ctrl {

/// Lets native clients in, on the local socket and over TLS. Their data connections go to the
/// least loaded worker; their control connections stay on the control core.
class Clients {
public:
    using ServeControl = std::function<void(const std::shared_ptr<Connection>&)>;
    using CountControls = std::function<std::size_t()>;

    Clients(const Host& host, const std::string& socket_path, ServeControl serve_control,
            CountControls count_controls);

    /// Who holds a data connection. Null for a task that is not a client's.
    const std::string* name_of(dataplane::TaskId id) const;
    const std::vector<unsigned>& by_worker() const { return by_worker_; }

private:
    void accept(Socket socket, const tls::Context* context);
    void welcome(const std::shared_ptr<Connection>& connection, wire::ConnectionRole role);
    void hand_to_worker(Connection& connection, std::string name);

    const Host& host_;
    ServeControl serve_control_;
    CountControls count_controls_;
    Lobby lobby_;
    Acceptor local_;
    std::optional<Acceptor> remote_;
    std::map<dataplane::TaskId, std::string> names_;
    std::vector<unsigned> by_worker_;
};

} // namespace trunkline::ctrl
