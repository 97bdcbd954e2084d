#pragma once

#include "ctrl/inspector.hh"

namespace trunkline::ctrl {

/// Answers the requests that clients make on their control connections.
class ControlClients {
public:
    ControlClients(const Host& host, Mesh& mesh, Inspector& inspector)
        : host_(host), mesh_(mesh), inspector_(inspector) {}

    /// For a connection that has been welcomed.
    void serve(const std::shared_ptr<Connection>& connection);
    std::size_t size() const { return clients_.size(); }

private:
    struct Client {
        std::shared_ptr<Connection> connection;
        unsigned unanswered = 0;
    };
    /// One request. Its client may have gone by the time that it is answered.
    struct Ticket {
        std::uint64_t client;
        std::uint32_t request;
    };

    void on_request(std::uint64_t id, const wire::RecordHeader& request, Bytes body);
    void answer(Ticket ticket, wire::RecordKind kind, std::string_view body);

    const Host& host_;
    Mesh& mesh_;
    Inspector& inspector_;
    std::map<std::uint64_t, Client> clients_;
    std::uint64_t last_id_ = 0;
};

} // namespace trunkline::ctrl
