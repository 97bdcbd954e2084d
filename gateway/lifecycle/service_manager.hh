#pragma once

#include "ctrl/host.hh"

namespace trunkline::ctrl {

/// Tells systemd how the gateway is. Without NOTIFY_SOCKET it does nothing.
class ServiceManager {
public:
    explicit ServiceManager(const Host& host) : host_(host), ticks_(host.config.workers) {}

    /// Call it once clients are served. From then on the watchdog is fed, if there is one.
    void say_ready();
    static void say_stopping();

private:
    void ping_watchdog();

    const Host& host_;
    std::vector<std::uint64_t> ticks_; // Each worker's last, when the watchdog was last fed.
    Duration spacing_{};
    Timer next_ping_{host_.control};
};

} // namespace trunkline::ctrl
