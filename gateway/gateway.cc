#include "gateway/gateway.hh"

#include "base/os/thread.hh"
#include "gateway/lifecycle/service_manager.hh"

#include <thread>

namespace trunkline::gateway {

Gateway::Process::Process(const Config& config) {
    pin_this_thread(spare_cores(config));
    log::start(config.log_level);
    warn_of_descriptor_limit(config);
}

Gateway::Gateway(Config config, const ConfigSource* source)
    : config_(std::move(config)), source_(source) {
    for (const ModuleType* type : module_types()) {
        if (type->create != nullptr) {
            modules_.push_back(type->create(host_));
        }
    }
}

void Gateway::take_signals() {
    while (const int signal = read_signal(process_.signals.get())) {
        if (signal == SIGHUP) {
            reloader_.reload(nullptr);
        } else {
            ServiceManager::say_stopping();
            drainer_.on_stop_signal();
        }
    }
    signals_.when_readable([this] { take_signals(); });
}

void Gateway::run() {
    dataplane_.start(dpdk_.all());
    store_thread_.start(std::bind_front(&StoreAdmin::on_summary, &store_));
    std::thread setup_thread([this] {
        name_this_thread("setup");
        setup_.run();
    });
    pin_this_thread({&config_.control_core, 1});
    log::info(identity_.node() + " is ready for clients on " + state_dir_.socket_path().string());

    if (core_.follows_crash()) {
        log::warn(
            "the last run did not stop cleanly, so frames that it had not confirmed may be lost");
    }

    signals_.when_readable([this] { take_signals(); });
    core_.start();
    worker_monitor_.start();
    ServiceManager service_manager(host_);
    service_manager.say_ready();
    control_.run();

    setup_.stop();
    setup_thread.join();
    dataplane_.stop();
    const bool holds_frames = dataplane_.holds_unstored_frames();
    if (const ctrl::TopicSet& topics = core_.published_topics(); holds_frames) {
        state_dir_.note_published({topics.begin(), topics.end()}); // Some may not be written yet.
    } else {
        state_dir_.forget_published();
    }
    if (const std::uint64_t frames = dataplane_.queued_in_memory(); frames > 0) {
        log::warn("queued frames that were not persistent end with this run: " +
                  std::to_string(frames));
    }
    store_thread_.stop(core_.memory().last_memories(!holds_frames));
    core_.say_goodbye(!holds_frames);
    log::info(holds_frames ? "stopped, with frames that were not yet acknowledged" : "stopped");
}

} // namespace trunkline::gateway
