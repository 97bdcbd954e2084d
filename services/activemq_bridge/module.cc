#include "services/activemq_bridge/module.hh"

#include "base/event/log.hh"
#include "base/os/random.hh"
#include "gateway/admin/status_collector.hh"
#include "services/activemq_bridge/worker/bridge.hh"

namespace trunkline::ctrl {
namespace {

constexpr Duration first_broker_redial = std::chrono::milliseconds(100);
constexpr Duration bridge_watch_spacing = std::chrono::milliseconds(20);

} // namespace

BrokerBridge::BrokerBridge(const Host& host, Clients& clients, StatusCollector& inspector)
    : host_(host), clients_(clients), tls_(if_any(host.on_setup.credentials.broker)),
      backoff_(first_broker_redial, host.config.redial_max, random_u64()),
      status_{host.config.activemq_url->address.to_string()} {
    inspector.add(
        [this](Status& status, const std::optional<std::string>&) { status.activemq = status_; });
    inspector.add([this](Health& health) {
        if (!status_.is_up) {
            health.warnings.push_back("the bridge to ActiveMQ at " + status_.broker + " is down");
        }
    });
}

void BrokerBridge::dial_broker() {
    host_.setup.post([this] {
        dial(host_.setup, host_.config.activemq_url->address, host_.config.handshake_timeout,
             [this](Socket socket, const std::string& error) {
                 if (error.empty()) {
                     secure(std::move(socket));
                 } else {
                     host_.control.post([this, error] { on_end(error); });
                 }
             });
    });
}

void BrokerBridge::secure(Socket socket) {
    const Config& config = host_.config;
    const auto connection =
        std::make_shared<Connection>(std::move(socket), tls_, tls::Role::dialler);
    const auto finish = [this, connection](const std::string& error) {
        connection->detach();
        handshake_deadline_.set({}, [] {});
        host_.control.post(
            [this, connection, error] { error.empty() ? seat(*connection) : on_end(error); });
    };
    if (tls_ == nullptr) {
        finish({});
        return;
    }
    if (config.activemq_verify_host) {
        connection->session()->expect_host(config.activemq_url->address.host);
    }
    handshake_deadline_.set(config.handshake_timeout,
                            [finish] { finish("no handshake within handshake_timeout_ms"); });
    connection->attach(host_.setup, 0, {[finish] { finish({}); }, nullptr, finish});
}

void BrokerBridge::seat(Connection& connection) {
    const Config& config = host_.config;
    Tenants::Admission admission =
        clients_.admit({"ActiveMQ at " + status_.broker}, wire::ConnectionRole::data);
    std::optional<Connection::Parts> parts = connection.release();
    if (!admission.principal || !parts) {
        on_end(parts ? admission.error : "the broker does not read");
        return;
    }
    const Clients::Place place = clients_.find_place();
    const int socket = parts->socket.get();
    const auto bridge = std::make_shared<edge::openwire::Bridge>(
        edge::ClientSession::Seat{place.pipeline,
                                  place.id,
                                  place.ring,
                                  {std::move(parts->socket), std::move(parts->session)},
                                  {.access = admission.principal->access,
                                   .login_by = Clock::now() + config.handshake_timeout}},
        edge::openwire::Bridge::Settings{host_.identity.node(), config.activemq_topics,
                                         config.activemq_user, config.activemq_password});
    bridge_ = bridge.get();
    clients_.seat(
        bridge, socket, std::move(admission.principal),
        [this](const dataplane::Task& task) { on_end(std::string(task.close_reason())); });
    watch();
}

bool BrokerBridge::take_control_record(dataplane::TaskId task, std::string_view refusal) {
    if (bridge_ == nullptr || bridge_->id() != task) {
        return false;
    }
    status_.last_error = refusal;
    log::warn("frames for ActiveMQ at " + status_.broker +
              " are being dropped: " + status_.last_error);
    return true;
}

void BrokerBridge::watch() {
    if (bridge_->is_up()) {
        status_.is_up = true;
        backoff_.reset();
        log::info("bridged to ActiveMQ at " + status_.broker);
    } else {
        timer_.set(bridge_watch_spacing, [this] { watch(); });
    }
}

void BrokerBridge::on_end(const std::string& reason) {
    bridge_ = nullptr;
    if (std::exchange(status_.is_up, false)) {
        ++status_.breaks;
        log::warn("lost ActiveMQ at " + status_.broker +
                  "; nothing crosses until it is back: " + reason);
    } else if (reason != status_.last_error) {
        log::warn("cannot bridge to ActiveMQ at " + status_.broker + ": " + reason);
    }
    status_.last_error = reason;
    const Time now = Clock::now();
    backoff_.fail(now);
    timer_.set(backoff_.retry_at() - now, [this] { dial_broker(); });
}

} // namespace trunkline::ctrl
