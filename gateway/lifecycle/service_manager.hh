#pragma once

#include "gateway/host.hh"

namespace trunkline::gateway {

/// Tells systemd how the gateway is. Without NOTIFY_SOCKET it does nothing.
class ServiceManager {
public:
    explicit ServiceManager(const Host& host) : host_(host), ticks_(host.config.workers) {}

    /// Call it once clients are served. From then on the watchdog is pinged, if there is one.
    void say_ready();
    static void say_stopping();

private:
    void ping_watchdog();

    const Host& host_;
    std::vector<std::uint64_t> ticks_; // Each worker's last, when the watchdog was last pinged.
    Duration spacing_{};
    Timer next_ping_{host_.control};
};

} // namespace trunkline::gateway
