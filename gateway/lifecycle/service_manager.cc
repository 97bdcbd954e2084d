#include "gateway/lifecycle/service_manager.hh"

#include <systemd/sd-daemon.h>

namespace trunkline::gateway {

void ServiceManager::say_ready() {
    ::sd_notify(0, "READY=1");
    if (std::uint64_t limit_us = 0; ::sd_watchdog_enabled(0, &limit_us) > 0) {
        spacing_ = std::chrono::microseconds(limit_us / 4);
        ping_watchdog();
    }
}

void ServiceManager::say_stopping() {
    ::sd_notify(0, "STOPPING=1");
}

// That this runs shows the control core's progress. Even an idle worker ticks four times a second.
void ServiceManager::ping_watchdog() {
    std::vector<std::uint64_t> ticks;
    ticks.reserve(ticks_.size());
    for (unsigned worker = 0; worker < ticks_.size(); ++worker) {
        ticks.push_back(host_.dataplane.counters(worker).last_tick_ns.get());
    }
    if (std::ranges::equal(ticks, ticks_, std::greater{})) {
        ticks_ = std::move(ticks);
        host_.setup.post([] { ::sd_notify(0, "WATCHDOG=1"); }); // It blocks if systemd is behind.
    }
    next_ping_.set(spacing_, [this] { ping_watchdog(); });
}

} // namespace trunkline::gateway
