#include "gateway/gateway.hh"

#include "base/event/log.hh"
#include "base/os/signals.hh"
#include "base/os/thread.hh"
#include "dataplane/runtime/pipeline.hh"
#include "gateway/admin/actions.hh"
#include "gateway/admin/admin.hh"
#include "gateway/dpdk_ports.hh"
#include "gateway/lifecycle/drainer.hh"
#include "gateway/lifecycle/reloader.hh"
#include "gateway/lifecycle/service_manager.hh"
#include "gateway/startup.hh"
#include "gateway/state/state_dir.hh"
#include "protocols/messaging/port.hh"
#include "protocols/native/control_clients.hh"
#include "protocols/wsapi/requests.hh"
#include "services/activemq_bridge/module.hh"
#include "services/feed/module.hh"
#include "services/query/module.hh"
#include "services/tunnel/module.hh"

#include <thread>

namespace trunkline::ctrl {
namespace {

/// What every later thread inherits: a place clear of the workers, and signals left to a
/// descriptor.
class Process {
public:
    explicit Process(const Config& config) {
        pin_this_thread(spare_cores(config));
        log::start(config.log_level);
    }
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() { log::finish(); }

    int stop_signals() const { return stop_signals_.get(); }

private:
    Descriptor stop_signals_ = catch_signals({SIGINT, SIGTERM});
};

} // namespace

class Gateway::Parts {
public:
    Parts(Config config, const ConfigSource* source);

    void run();
    const Host& host() const { return host_; }
    StatusCollector& inspector() { return inspector_; }

private:
    void on_control_record(dataplane::TaskId task, Bytes record);
    void reconfigure(const Config& before);
    void take_signals();

    Config config_;
    const ConfigSource* source_;
    const Descriptor hangups_ = catch_signals({SIGHUP});
    Process process_{config_};
    StateDir state_dir_{config_.state_dir};
    SetupCopy on_setup_{config_, load_credentials(config_, state_dir_.lasting_path())};
    const tls::Identity identity_ = on_setup_.credentials.identity;
    tls::Trust trust_ = on_setup_.credentials.trust;
    Refusals refusals_;
    Loop setup_;
    Loop control_;
    const DpdkPorts dpdk_{config_, [this](unsigned worker) { dataplane_.wake(worker); }};
    dataplane::Dataplane dataplane_{dataplane_settings(config_), config_.worker_cores};
    UdpFeeds feeds_{config_, identity_, dataplane_, dpdk_};
    const Host host_{config_,       identity_,  if_any(on_setup_.credentials.context),
                     dpdk_.lanes(), dataplane_, control_,
                     setup_,        refusals_,  dpdk_.feeds(),
                     on_setup_,     trust_};
    ControlCore driver_{
        host_,
        state_dir_,
        {[this](const proto::Call& call, const Answered& done) { own_actions_.serve(call, done); },
         [this](dataplane::TaskId task, Bytes record) { on_control_record(task, record); }}};
    Tenants tenants_{host_};
    Clients clients_{host_,
                     state_dir_.socket_path(),
                     tenants_,
                     {[this](const auto& connection, auto principal) {
                          controls_.serve(connection, std::move(principal));
                      },
                      [this](dataplane::TaskId task) { controls_.on_closed(task); }}};
    HealthMonitor health_{host_, driver_.links(), clients_};
    StatusCollector inspector_{host_, driver_, clients_, health_};
    OwnActions own_actions_{host_, driver_, inspector_};
    ControlClients controls_{host_, driver_, inspector_,
                             [this](const Answered& done) { reloader_.reload(done); }};
    std::optional<tunnel::Tunnels> tunnels_;
    Guests guests_{host_, clients_};
    WsapiService wsapi_{host_, driver_, inspector_, own_actions_};
    std::optional<BrokerBridge> broker_bridge_;
    Queries queries_{host_, state_dir_.lasting_path(), driver_, clients_, own_actions_, inspector_};
    Reloader reloader_{host_,
                       inspector_,
                       {source_, state_dir_.lasting_path(), hangups_.get(), config_, trust_,
                        on_setup_, [this](const Config& next) { tunnels_->open_configured(next); },
                        [this](const Config& before) { reconfigure(before); }}};
    std::optional<Admin> admin_;
    ServiceManager service_manager_{host_};
    std::optional<Drainer> drainer_;
    Watch signals_{control_, process_.stop_signals()};
};

Gateway::Parts::Parts(Config config, const ConfigSource* source)
    : config_(std::move(config)), source_(source) {
    if (config_.admin_port != 0) {
        admin_.emplace(host_, inspector_);
    }
    inspector_.add([this](Status& status, const std::optional<std::string>& only_tenant) {
        status.feeds = feeds_.describe(only_tenant);
    });
    // After every configured port: a saved tunnel whose port is taken can wait, and they cannot.
    tunnels_.emplace(host_, state_dir_, driver_, own_actions_, inspector_);
    drainer_.emplace(host_, driver_, clients_, controls_, tunnels_->table(), feeds_);
    if (config_.activemq_url) {
        broker_bridge_.emplace(host_, clients_, inspector_);
    }
}

// For the parts that keep something made from the config. The others read it as they go.
void Gateway::Parts::reconfigure(const Config& before) {
    tenants_.reconfigure();
    clients_.close_distrusted();
    controls_.close_distrusted();
    driver_.links().reconfigure();
    driver_.mesh().reconfigure(Clock::now());
    tunnels_->reconfigure(before);
    queries_.reconfigure();
}

// It may be from a lane whose link has just closed.
void Gateway::Parts::on_control_record(dataplane::TaskId task, Bytes record) {
    if (broker_bridge_ && broker_bridge_->take_control_record(task, text_of(record))) {
        return;
    }
    std::shared_ptr<const Principal> principal = clients_.principal_of(task);
    const std::optional<Guests::Protocol> protocol = guests_.protocol_of(task);
    if (protocol == Guests::Protocol::wsapi_stream) {
        wsapi_.on_handshake(task, std::string(text_of(record)));
    } else if (protocol == Guests::Protocol::wsapi_api) {
        wsapi_.on_request(task, *principal, std::string(text_of(record)));
    } else if (principal) {
        controls_.on_control_record(task, std::move(principal), record);
    }
}

void Gateway::Parts::take_signals() {
    while (read_signal(process_.stop_signals()) != 0) {
        ServiceManager::say_stopping();
        drainer_->on_stop_signal();
    }
    signals_.when_readable([this] { take_signals(); });
}

void Gateway::Parts::run() {
    dataplane_.start(dpdk_.all());
    std::thread setup_thread([this] {
        name_this_thread("setup");
        setup_.run();
    });
    pin_this_thread({&config_.control_core, 1});
    log::info(identity_.node() + " is ready for clients on " + state_dir_.socket_path().string());

    signals_.when_readable([this] { take_signals(); });
    driver_.start();
    health_.start();
    if (broker_bridge_) {
        broker_bridge_->start();
    }
    service_manager_.say_ready();
    control_.run();

    setup_.stop();
    setup_thread.join();
    dataplane_.stop();
    bool holds_frames = false;
    for (unsigned worker = 0; worker < config_.workers; ++worker) {
        holds_frames |= dataplane_.pipeline(worker).holds_frames();
    }
    state_dir_.set_crash_flag(holds_frames);
    driver_.links().say_goodbye(!holds_frames);
    log::info(holds_frames ? "stopped, with frames that were not yet acknowledged" : "stopped");
}

Gateway::Gateway(Config config, const ConfigSource* source)
    : parts_(std::make_unique<Parts>(std::move(config), source)) {}

Gateway::~Gateway() = default;

void Gateway::run() {
    parts_->run();
}

const Host& Gateway::host() const {
    return parts_->host();
}

void Gateway::take_status(std::function<void(Status)> done) {
    parts_->inspector().take_status(std::move(done));
}

} // namespace trunkline::ctrl
