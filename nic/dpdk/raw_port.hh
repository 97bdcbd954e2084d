#pragma once

#include "nic/dpdk/log.hh"
#include "nic/dpdk/settings.hh"

#include <functional>
#include <memory>

namespace trunkline::nic::dpdk {

/// The same device as a Port with no protocol on it: it sends and receives Ethernet
/// payloads. It measures the ceiling that lanes are compared with. Only the thread that made it
/// uses it.
class RawPort {
public:
    /// Needs no address in `settings`. Throws std::runtime_error.
    RawPort(const Settings& settings, const LogFunction& log);
    ~RawPort();

    bool is_up() const;

    /// Sends up to `count` payloads, and a burst at most. `fill` is given the MTU for each, and
    /// says how much it used. What the device has no room for is kept, and until that has left, no
    /// payload is asked for.
    void send(std::size_t count, const std::function<std::size_t(MutableBytes)>& fill);

    /// Retries what was kept, and returns whether all has left. Needed after the last send().
    bool flush();

    /// Gives `take` up to `count` payloads, and a burst at most, in the order they came.
    void receive(std::size_t count, const std::function<void(Bytes)>& take);

private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

} // namespace trunkline::nic::dpdk
