#pragma once

#include "base/event/sockets.hh"
#include "base/os/socket_stream.hh"
#include "ctrl/net/refusals.hh"
#include "gateway/session/transport.hh"
#include "protocols/websocket/upgrade.hh"

namespace trunkline::ctrl {

/// A new connection to a port of another product's protocol. Its first bytes show whether it wants
/// TLS and then whether it wants a WebSocket, so one port serves all of these.
class ProtocolSniffer {
public:
    enum class Http : std::uint8_t { never, if_asked, always };
    struct Failure {
        Refusal refusal;
        std::string reason;
    };

    /// `context` is null if there is no TLS to offer.
    ProtocolSniffer(Socket socket, const tls::Context* context, Http http);

    /// Call it when the socket is readable. True once it is through, or has failed.
    bool advance();
    /// For one that has not got through, and may not stay.
    void give_up(Refusal refusal, unsigned http_status, const std::string& reason);

    /// As far as the socket takes it at once, which a new one does.
    void send(std::string_view bytes);
    edge::Handover release();

    int fd() const { return socket_.fd(); }
    const std::string& address() const { return address_; }
    const std::optional<Failure>& failure() const { return failure_; }
    /// True if it is past any handshake, and has said nothing yet.
    bool is_silent() const { return early_.empty() && (!session_ || is_secure_); }
    tls::Session* session() const { return session_.get(); }
    const std::optional<edge::websocket::Upgrade>& upgrade() const { return upgrade_; }

private:
    ByteStream& stream();
    bool fail(Refusal refusal, std::string_view reason);
    bool read_request();

    SocketStream socket_;
    std::string address_;
    const tls::Context* context_;
    Http http_;
    std::unique_ptr<tls::Session> session_;
    bool is_secure_ = false;
    std::string early_;
    std::optional<edge::websocket::Upgrade> upgrade_;
    std::optional<Failure> failure_;
};

} // namespace trunkline::ctrl
