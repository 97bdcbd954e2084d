#pragma once

#include "ctrl/host.hh"
#include "ctrl/lobby.hh"

#include <map>

namespace trunkline::ctrl {

/// Lets native clients in, on the local socket and over TLS. Their data connections go to the
/// least loaded worker; their control connections stay here.
class Clients {
public:
    /// Gives its answer to the callback, on the control core.
    using StatusSource = std::function<void(std::function<void(std::string json)>)>;

    Clients(const Host& host, const std::string& socket_path, StatusSource status);

    /// Who holds a data connection. Null for a task that is not a client's.
    const std::string* name_of(dataplane::TaskId id) const;
    const std::vector<unsigned>& by_worker() const { return by_worker_; }

private:
    void accept(Socket socket, const tls::Context* context);
    void welcome(const std::shared_ptr<Connection>& connection, wire::ConnectionRole role);
    void hand_to_worker(Connection& connection, std::string name);
    void serve_control(const std::shared_ptr<Connection>& connection);

    const Host& host_;
    StatusSource status_;
    Lobby lobby_;
    Acceptor local_;
    std::optional<Acceptor> remote_;
    std::map<dataplane::TaskId, std::string> names_;
    std::vector<unsigned> by_worker_;

    struct Control {
        std::shared_ptr<Connection> connection;
        unsigned unanswered = 0;
    };
    std::map<std::uint64_t, Control> controls_;
    std::uint64_t last_control_id_ = 0;
};

} // namespace trunkline::ctrl
