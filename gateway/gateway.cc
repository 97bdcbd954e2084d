#include "gateway/gateway.hh"

#include "base/event/log.hh"
#include "base/os/signals.hh"
#include "base/os/thread.hh"
#include "ctrl/control_core.hh"
#include "gateway/admin/actions.hh"
#include "gateway/admin/admin.hh"
#include "gateway/admin/status_collector.hh"
#include "gateway/admin/worker_monitor.hh"
#include "gateway/clients/clients.hh"
#include "gateway/dpdk_ports.hh"
#include "gateway/lifecycle/drainer.hh"
#include "gateway/lifecycle/reloader.hh"
#include "gateway/lifecycle/service_manager.hh"
#include "gateway/startup.hh"
#include "gateway/state/state_dir.hh"

#include <thread>

namespace trunkline::gateway {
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

private:
    void take_signals();

    Config config_;
    const ConfigSource* source_;
    const Descriptor hangups_ = catch_signals({SIGHUP});
    Process process_{config_};
    StateDir state_dir_{config_.state_dir};
    SetupCopy on_setup_{config_, load_credentials(config_, state_dir_.lasting_path())};
    const tls::Identity identity_ = on_setup_.credentials.identity;
    tls::Trust trust_ = on_setup_.credentials.trust;
    Loop setup_;
    Loop control_;
    ctrl::Refusals refusals_{setup_};
    const DpdkPorts dpdk_{config_, [this](unsigned worker) { dataplane_.wake(worker); }};
    dataplane::Dataplane dataplane_{dataplane_settings(config_), config_.worker_cores};
    const ctrl::Host core_host_{
        config_,  identity_, trust_,    dataplane_,       dpdk_.find(),
        control_, setup_,    refusals_, on_setup_.config, on_setup_.credentials.own()};
    const Host host_{config_,  identity_, trust_,    on_setup_,  state_dir_, dpdk_,
                     control_, setup_,    refusals_, dataplane_, core_,      clients_,
                     status_,  actions_,  admin_,    reloader_,  modules_};

    ctrl::ControlCore core_{core_host_,
                            state_dir_.path(),
                            state_dir_.has_crash_flag(),
                            {std::bind_front(&Actions::serve, &actions_),
                             std::bind_front(&Clients::on_control_record, &clients_),
                             [this] { setup_.post([this] { state_dir_.set_crash_flag(true); }); }}};
    Clients clients_{host_};
    WorkerMonitor worker_monitor_{host_};
    StatusCollector status_{host_, worker_monitor_};
    Actions actions_{host_};
    Admin admin_{host_};
    Reloader reloader_{host_, {source_, hangups_.get(), config_, trust_, on_setup_}};
    std::vector<std::unique_ptr<Module>> modules_;
    Drainer drainer_{host_};
    Watch signals_{control_, process_.stop_signals()};
};

Gateway::Parts::Parts(Config config, const ConfigSource* source)
    : config_(std::move(config)), source_(source) {
    for (const ModuleType* type : module_types()) {
        if (type->create != nullptr) {
            modules_.push_back(type->create(host_));
        }
    }
}

void Gateway::Parts::take_signals() {
    while (read_signal(process_.stop_signals()) != 0) {
        ServiceManager::say_stopping();
        drainer_.on_stop_signal();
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
    core_.start();
    worker_monitor_.start();
    ServiceManager service_manager(host_);
    service_manager.say_ready();
    control_.run();

    setup_.stop();
    setup_thread.join();
    dataplane_.stop();
    const bool holds_frames = dataplane_.holds_frames();
    state_dir_.set_crash_flag(holds_frames);
    core_.say_goodbye(!holds_frames);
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

} // namespace trunkline::gateway
