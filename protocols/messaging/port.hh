#pragma once

#include "gateway/clients/clients.hh"
#include "protocols/messaging/listener.hh"

namespace trunkline::edge {
class ClientSession;
struct Admission;
} // namespace trunkline::edge

namespace trunkline::ctrl {

/// Lets in the clients of STOMP, OpenWire and wsapi: who must show what, and who is told why not.
class Guests {
public:
    /// Throws std::runtime_error.
    Guests(const Host& host, Clients& clients);

    enum class Protocol : std::uint8_t { stomp, openwire, wsapi_stream, wsapi_api };

    /// Nothing for a task that is not one of these.
    std::optional<Protocol> protocol_of(dataplane::TaskId id) const;

private:
    struct Port {
        Protocol protocol;
        bool is_loopback;
        std::optional<Listener> listener;
    };
    struct Denial {
        Refusal refusal;
        unsigned http_status;
        std::string reason;
    };

    void open(Protocol protocol, Listener::Settings settings);
    void enter(const Port& port, ProtocolSniffer& doorway, const std::string& overdue);
    std::optional<Denial> check(const Port& port, const ProtocolSniffer& doorway,
                                bool needs_key) const;
    void seat(Protocol protocol, ProtocolSniffer& doorway,
              std::shared_ptr<const Principal> principal, edge::Admission admission);
    void bound_strangers();

    const Host& host_;
    Clients& clients_;
    std::list<Port> ports_;
    std::map<dataplane::TaskId, Protocol> protocols_;
    /// Those who are to be refused or have yet to show the key, oldest first.
    std::map<dataplane::TaskId, const edge::ClientSession*> strangers_;
};

} // namespace trunkline::ctrl
