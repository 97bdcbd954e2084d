#include "base/event/log.hh"
#include "base/os/random.hh"
#include "ctrl/control_core.hh"
#include "ctrl/net/backoff.hh"
#include "ctrl/net/handshake_queue.hh"
#include "gateway/admin/report.hh"
#include "gateway/clients/clients.hh"
#include "services/activemq_bridge/settings.hh"
#include "services/activemq_bridge/worker/bridge.hh"

namespace trunkline::gateway::activemq_bridge {
namespace {

constexpr Duration first_broker_redial = std::chrono::milliseconds(100);
constexpr Duration bridge_watch_spacing = std::chrono::milliseconds(20);

/// Keeps the topic bridge to `activemq_url` connected. It runs on the control core, and dials on
/// the setup thread.
class BridgeModule final : public Module {
public:
    explicit BridgeModule(const Host& host) : host_(host) {
        declare_subscriptions();
        if (settings_.url) {
            status_.broker = settings_.url->address.to_string();
            dial_broker();
        }
    }

    Reporter report(const std::optional<std::string>& only_tenant) const override;
    void check_health(Health& health) const override {
        if (settings_.url && !status_.is_up) {
            health.warnings.push_back("the bridge to ActiveMQ at " + status_.broker + " is down");
        }
    }

private:
    void declare_subscriptions();
    void dial_broker();
    void secure(Socket socket);
    void start(ctrl::Connection& connection);
    void watch();
    void on_end(const std::string& reason);
    void on_end_soon(const std::string& reason) {
        host_.control.post([this, reason] { on_end(reason); });
    }

    const Host& host_;
    const Settings& settings_ = host_.config.of<Settings>();
    ctrl::Backoff backoff_{first_broker_redial, host_.config.redial_max, random_u64()};
    ctrl::HandshakeQueue handshakes_{host_.setup, host_.config.handshake_timeout};
    Timer timer_{host_.control};
    const Bridge* bridge_ = nullptr;
    bool has_been_down_ = false;
    struct {
        std::string broker;
        bool is_up = false;
        std::uint64_t breaks = 0;
        std::string last_error;
    } status_;
};

Reporter BridgeModule::report(const std::optional<std::string>& /*only_tenant*/) const {
    return [status = status_,
            on_standby = bridge_ != nullptr ? bridge_->topics_on_standby() : 0](Report& report) {
        Json& json = report.status["activemq"];
        if (!status.broker.empty()) {
            json = {{"broker", status.broker},
                    {"up", status.is_up},
                    {"topics_on_standby", on_standby},
                    {"breaks", status.breaks},
                    {"last_error", status.last_error}};
            report.metrics.add("activemq_up", "1 while topics cross the bridge to ActiveMQ.", {},
                               status.is_up);
            report.metrics.add("activemq_breaks_total",
                               "Times that the bridge to ActiveMQ went down.", {}, status.breaks);
        }
    };
}

// They hold frames even if the broker has never answered. Those of topics that are no longer
// bridged would fill up, so they go.
void BridgeModule::declare_subscriptions() {
    const std::string_view tenant = own_tenant(host_.config, host_.identity);
    dataplane::Access access = access_within(tenant, host_.config);
    access.is_superuser = host_.config.is_superuser(tenant);
    ctrl::Durables& durables = host_.core.durables();
    std::set<ctrl::Durables::Name> unwanted;
    for (const auto& [name, durable] : durables.all()) {
        if (name.second.starts_with(Bridge::durable_prefix)) {
            unwanted.insert(name);
        }
    }
    for (const std::string& topic : settings_.url ? settings_.topics : std::vector<std::string>()) {
        const Bridge::Route route(host_.identity.node(), topic, access);
        const dataplane::Access::Resolved resolved = access.resolve(topic);
        dataplane::Interest interest{resolved.tenant,
                                     std::string(resolved.topic),
                                     {},
                                     dataplane::Claim::durable,
                                     route.mesh_selector};
        if (const auto shard = wire::shard_in_topic(resolved.topic)) {
            interest.shard = {static_cast<std::uint16_t>(*shard), host_.config.dataplane_shards};
            interest.topic = wire::global_topic;
        }
        if (resolved.error.empty() && interest.shard.index < interest.shard.count) {
            unwanted.erase({resolved.tenant, route.durable_name});
            durables.declare(route.durable_name, interest);
        }
    }
    for (const ctrl::Durables::Name& name : unwanted) {
        durables.remove(name, [](const std::string& /*error*/) {});
    }
}

void BridgeModule::dial_broker() {
    host_.setup.post([this] {
        dial(host_.setup, settings_.url->address, host_.config.handshake_timeout,
             [this](Socket socket, const std::string& error) {
                 error.empty() ? secure(std::move(socket)) : on_end_soon(error);
             });
    });
}

void BridgeModule::secure(Socket socket) {
    const auto connection = std::make_shared<ctrl::Connection>(
        std::move(socket), host_.on_setup.credentials.find("activemq"), tls::Role::dialler);
    if (settings_.url->is_tls && settings_.verify_host) {
        connection->session()->expect_host(settings_.url->address.host);
    }
    handshakes_.add(
        {.connection = connection,
         .has_opening = [] { return true; },
         .on_opening =
             [this, connection] { host_.control.post([this, connection] { start(*connection); }); },
         .on_failure = [this](Refusal, const std::string& reason) { on_end_soon(reason); }});
}

void BridgeModule::start(ctrl::Connection& connection) {
    Tenants::Admission admission = host_.clients.admit(
        {.address = "ActiveMQ at " + status_.broker, .origin = ClientOrigin::gateway},
        wire::ConnectionRole::data);
    std::optional<tls::Handover> handover = connection.release();
    if (!admission.principal || !handover) {
        on_end(handover ? admission.error : "the broker does not read");
        return;
    }
    const auto make_bridge = [this](ClientSession::Setup setup) {
        auto made = std::make_shared<Bridge>(
            std::move(setup), Bridge::Settings{host_.identity.node(), settings_.topics,
                                               settings_.user, settings_.password, has_been_down_});
        bridge_ = made.get();
        return made;
    };
    const auto on_refusal = [this](dataplane::TaskId, const auto& /*principal*/, Bytes refusal) {
        status_.last_error = text_of(refusal);
        log::warn("frames for ActiveMQ at " + status_.broker +
                  " are being dropped: " + status_.last_error);
    };
    host_.clients.start(std::move(*handover), std::move(admission.principal), {},
                        {make_bridge, on_refusal, [this](const dataplane::Task& task) {
                             on_end(std::string(task.close_reason()));
                         }});
    watch();
}

void BridgeModule::watch() {
    if (bridge_->is_up()) {
        status_.is_up = true;
        backoff_.reset();
        log::info("bridged to ActiveMQ at " + status_.broker);
    } else {
        timer_.set(bridge_watch_spacing, [this] { watch(); });
    }
}

void BridgeModule::on_end(const std::string& reason) {
    bridge_ = nullptr;
    has_been_down_ = true;
    if (std::exchange(status_.is_up, false)) {
        ++status_.breaks;
        log::warn("lost ActiveMQ at " + status_.broker +
                  "; frames are held until it is back: " + reason);
    } else if (reason != status_.last_error) {
        log::warn("cannot bridge to ActiveMQ at " + status_.broker + ": " + reason);
    }
    status_.last_error = reason;
    const Time now = Clock::now();
    backoff_.fail(now);
    timer_.set(backoff_.retry_at() - now, [this] { dial_broker(); });
}

void load_context(const Config& config, const std::string& /*lasting_dir*/, Credentials& loaded) {
    if (const Settings& settings = config.of<Settings>(); settings.url && settings.url->is_tls) {
        loaded.by_module.try_emplace("activemq",
                                     tls::Files{settings.ca, config.tls_cert, config.tls_key},
                                     tls::Peers::foreign);
    }
}

} // namespace

extern const ModuleType module_type{.keys = keys,
                                    .resolve = check_keys,
                                    .load_credentials = load_context,
                                    .create = create<BridgeModule>};

} // namespace trunkline::gateway::activemq_bridge
