#pragma once

#include "base/event/log.hh"
#include "base/os/signals.hh"
#include "ctrl/control_core.hh"
#include "gateway/admin/actions.hh"
#include "gateway/admin/admin.hh"
#include "gateway/admin/status_collector.hh"
#include "gateway/clients/clients.hh"
#include "gateway/dpdk_ports.hh"
#include "gateway/lifecycle/drainer.hh"
#include "gateway/lifecycle/reloader.hh"
#include "gateway/startup.hh"
#include "gateway/state/state_dir.hh"
#include "gateway/store/store_admin.hh"
#include "gateway/store/store_thread.hh"

namespace trunkline::gateway {

/// A whole gateway. Make it on the main thread, before any other thread exists.
class Gateway {
public:
    /// Starts the log and opens every port. Throws std::runtime_error, naming the remedy.
    /// `source` is what a reload reads, and must outlive it.
    explicit Gateway(Config config, const ConfigSource* source = nullptr);

    /// Makes the calling thread the control core, until host().control.stop(), or the end of the
    /// drain that SIGINT or SIGTERM begins.
    void run();

    const Host& host() const { return host_; }

private:
    /// What every later thread inherits: a place clear of the workers, and signals left to a
    /// descriptor.
    struct Process {
        explicit Process(const Config& config);
        ~Process() { log::finish(); }

        const Descriptor signals = catch_signals({SIGHUP, SIGINT, SIGTERM});
    };

    void take_signals();

    Config config_;
    const ConfigSource* source_;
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
    StoreThread store_thread_{state_dir_.lasting_path() / "store", config_, dataplane_, control_};
    const ctrl::Host core_host_{
        config_,  identity_, trust_,    dataplane_,       dpdk_.find(),
        control_, setup_,    refusals_, on_setup_.config, on_setup_.credentials.own()};
    const Host host_{config_, identity_, trust_,        on_setup_, state_dir_, dpdk_,   control_,
                     setup_,  refusals_, dataplane_,    core_,     clients_,   status_, actions_,
                     admin_,  reloader_, store_thread_, store_,    modules_};

    ctrl::ControlCore core_{core_host_,
                            state_dir_.path(),
                            state_dir_.published_topics(),
                            store_thread_.take_recollection(),
                            {std::bind_front(&Actions::serve, &actions_),
                             std::bind_front(&Clients::on_control_record, &clients_),
                             [this](std::uint64_t topic) {
                                 setup_.post([this, topic] { state_dir_.note_published({topic}); });
                             },
                             std::bind_front(&StoreThread::use, &store_thread_),
                             std::bind_front(&Clients::refusal_of, &clients_)}};
    Clients clients_{host_};
    WorkerMonitor worker_monitor_{host_};
    StatusCollector status_{host_, worker_monitor_};
    Actions actions_{host_};
    StoreAdmin store_{host_, store_thread_};
    Admin admin_{host_};
    Reloader reloader_{host_, {source_, config_, trust_, on_setup_}};
    std::vector<std::unique_ptr<Module>> modules_;
    Drainer drainer_{host_};
    Watch signals_{control_, process_.signals.get()};
};

} // namespace trunkline::gateway
