#pragma once

#include "ctrl/control_core.hh"
#include "ctrl/net/silence_watch.hh"
#include "gateway/clients/tenants.hh"
#include "wire/call.hh"

namespace trunkline::gateway::native {

using ctrl::AgentName;
using ctrl::Connection;

/// Answers clients' control requests, on the control core. They come on control connections, or
/// as control records from data connections.
class ControlClients {
public:
    explicit ControlClients(const Host& host) : host_(host) {}

    /// For a connection that has been welcomed.
    void serve(const std::shared_ptr<Connection>& connection,
               std::shared_ptr<const Principal> principal);

    void on_control_record(dataplane::TaskId id, const std::shared_ptr<const Principal>& principal,
                           Bytes record);
    void on_closed(dataplane::TaskId id);

    /// Closes the control connections whose certificate or CA a reload has put out, and the agents
    /// that its access rules no longer allow.
    void close_distrusted();

    /// For a drain: closes the control connections that have no call under way.
    void close_idle();
    std::size_t connections() const;

    /// For a drain: false if a data connection has a call under way. Otherwise it is given no more.
    bool release_if_idle(dataplane::TaskId id);

private:
    struct Client {
        std::shared_ptr<Connection> connection; // Null for a data connection.
        std::shared_ptr<const Principal> principal;
        std::optional<AgentName> agent;
        std::uint64_t token = 0; // That it attached with.
        unsigned unanswered = 0;
        std::unique_ptr<ctrl::SilenceWatch> silence_watch;

        const dataplane::Rights* rights() const { return principal->access.rights.get(); }
        std::size_t unread_bytes() const { return connection ? connection->unsent_bytes() : 0; }
    };

    bool has_calls(const Client& client) const;
    void expel(dataplane::TaskId id, std::string_view reason);
    void on_end(dataplane::TaskId id, const std::string& reason);
    void on_record(dataplane::TaskId id, const wire::RecordHeader& header, Bytes body);
    void on_request(dataplane::TaskId id, const wire::RecordHeader& header, Bytes body,
                    const Answered& done);
    Outcome attach(dataplane::TaskId id, const wire::Attachment& wanted);
    bool vacate(const AgentName& name, std::uint64_t token);
    ctrl::CallRequest call_from(const Client& client) const;
    void call(const Client& client, std::uint8_t flags, Bytes body, const Answered& done);
    void ping(const Client& client, const std::string& node, const Answered& done);
    void send(dataplane::TaskId id, wire::RecordHeader header, std::string_view body);

    const Host& host_;
    std::map<dataplane::TaskId, Client> clients_;
};

} // namespace trunkline::gateway::native
