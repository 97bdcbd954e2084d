#pragma once

#include "ctrl/host.hh"
#include "ctrl/link/messages.hh"
#include "ctrl/net/handshake_queue.hh"

namespace trunkline::ctrl {

/// A connection to a gateway that has shown its certificate and proved the join secret.
struct OpenedConnection {
    std::shared_ptr<Connection> connection;
    tls::Identity peer;
    proto::Hello hello;
    std::string error; // If it is set, nothing else is.
};

/// Opens the connections of links, on the setup thread, and hands them to the control core.
class LinkOpener {
public:
    using Done = std::function<void(OpenedConnection)>;

    /// `on_accepted` must answer with answer() or refuse(). Every callback runs on the control
    /// core.
    LinkOpener(const Host& host, Done on_accepted);

    void dial(const HostPort& target, proto::Hello hello, Done done);
    void answer(Connection& connection, proto::Hello hello) const;
    static void refuse(Connection& connection, const std::string& reason);

private:
    struct Fault {
        Refusal refusal;
        std::string reason;
    };

    Handshake accept(Socket socket);
    void shake_hands(Socket socket, const proto::Hello& hello,
                     const std::function<void(OpenedConnection)>& finish);
    /// `config` is the calling thread's.
    void say_hello(const Config& config, Connection& connection, proto::Hello hello,
                   tls::Role role) const;
    bool knows_secret(const tls::Session& session, tls::Role peer_role,
                      std::string_view proof) const;
    OpenedConnection vetted(OpenedConnection opened) const;
    std::optional<Fault> check(const Connection& connection,
                               const std::optional<proto::LinkMessage>& message,
                               tls::Role peer_role) const;

    const Host& host_;
    Done on_accepted_;
    HandshakeQueue arrivals_;
    HandshakeQueue dials_; // Apart, so that a flood of arrivals cannot push out our own dials.
};

} // namespace trunkline::ctrl
