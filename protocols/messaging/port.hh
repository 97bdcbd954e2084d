#pragma once

#include "ctrl/net/handshake_queue.hh"
#include "gateway/clients/clients.hh"
#include "gateway/config/given_values.hh"
#include "protocols/websocket/upgrade.hh"

namespace trunkline::gateway {

/// `<name>_port` and `<name>_bind_address`, for a module's settings to derive from.
struct PortSettings {
    std::uint16_t port{}; ///< 0 turns it off.
    std::string bind_address;

    /// Nobody may reach it from beyond loopback without TLS and something to show.
    void resolve(const std::string& name, bool has_own_certificate, const Config& config,
                 const GivenValues& given);

    /// Offers the gateway's certificate, if it has one, and asks clients for theirs.
    void load_credentials(std::string_view name, const Config& config,
                          Credentials& credentials) const;

    std::pair<std::string, HostPort> listener(const std::string& name) const {
        return {name + "_port", {bind_address, port}};
    }

    bool operator==(const PortSettings&) const = default;
};

/// The port of another product's protocol: who must show what, and who is told why not. The first
/// bytes show whether a client wants TLS and then a WebSocket, so one port serves all of these.
class Port : public Module {
public:
    /// `always` also means that the key comes in the HTTP request, and is asked for on loopback
    /// too.
    enum class WebSocket : std::uint8_t { never, if_asked, always };

    struct Options {
        std::string_view name; // Of its keys, its TLS context and its metrics.
        WebSocket websocket;

        /// By path. An empty one takes every WebSocket, and `without_http` all other clients.
        std::map<std::string, Clients::Protocol> by_path;
        Clients::Protocol without_http;
        std::vector<std::string_view> subprotocols; // The best first.
    };

    /// Throws std::runtime_error.
    Port(const Host& host, const PortSettings& settings, Options options);

private:
    using ConnectionRef = std::shared_ptr<ctrl::Connection>;
    using Upgrade = std::optional<websocket::Upgrade>;

    struct Denial {
        Refusal refusal;
        unsigned http_status;
        std::string reason;
    };

    /// The user at the other end of a loopback port.
    struct LocalUser {
        std::optional<uid_t> uid;
        bool may_use_socket = false;
    };

    // On the setup thread.
    ctrl::Handshake accept(Socket socket);
    bool is_http(ctrl::Connection& connection) const;
    void on_opening(const ConnectionRef& connection, std::optional<uid_t> uid);
    void on_failure(const ConnectionRef& connection, const Denial& denial);

    // On the control core.
    void enter(ctrl::Connection& connection, const Upgrade& upgrade, LocalUser user);
    bool admits(LocalUser user) const;
    std::string what_is_needed(LocalUser user) const;
    std::optional<Denial> check(const ctrl::Connection& connection, const Upgrade& upgrade,
                                bool needs_key, LocalUser user) const;
    void start(ctrl::Connection& connection, std::shared_ptr<const Principal> principal,
               Admission admission, const Clients::Protocol& protocol);

    // On either.
    void deny(ctrl::Connection& connection, const Denial& denial, bool in_http) const;

    const Host& host_;
    const Options options_;
    const bool is_loopback_;
    ctrl::HandshakeQueue handshakes_{host_.setup, host_.config.handshake_timeout};
};

/// For Clients::Protocol: it makes a `Session` of the setup and these arguments.
template <typename Session>
auto session_of(const auto&... arguments) {
    return [=](ClientSession::Setup setup) {
        return std::make_shared<Session>(std::move(setup), arguments...);
    };
}

} // namespace trunkline::gateway
