#pragma once

#include "ctrl/net/backoff.hh"
#include "gateway/admin/status.hh"
#include "gateway/clients/clients.hh"

namespace trunkline::edge::openwire {
class Bridge;
}

namespace trunkline::ctrl {

class StatusCollector;

/// Keeps the topic bridge to `activemq_url` connected. It runs on the control core, and dials on
/// the setup thread.
class BrokerBridge {
public:
    BrokerBridge(const Host& host, Clients& clients, StatusCollector& inspector);

    void start() { dial_broker(); }

    /// False for a control record that is not the bridge's.
    bool take_control_record(dataplane::TaskId task, std::string_view refusal);

private:
    void dial_broker();
    void secure(Socket socket);
    void seat(Connection& connection);
    void watch();
    void on_end(const std::string& reason);

    const Host& host_;
    Clients& clients_;
    const tls::Context* tls_;
    Backoff backoff_;
    Timer timer_{host_.control};
    Timer handshake_deadline_{host_.setup};
    const edge::openwire::Bridge* bridge_ = nullptr;
    Status::Bridge status_;
};

} // namespace trunkline::ctrl
