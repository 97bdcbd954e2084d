#pragma once

#include "nic/dpdk/log.hh"
#include "nic/dpdk/settings.hh"

#include <memory>

namespace trunkline::nic::dpdk {

/// The same device as a Port with no protocol on it: bytes are cut into Ethernet payloads of the
/// MTU. It measures the ceiling that lanes are compared with. Only the thread that made it uses it.
class RawPort {
public:
    /// Needs no address in `settings`. Throws std::runtime_error.
    RawPort(const Settings& settings, const LogFunction& log);
    ~RawPort();

    bool is_up() const;

    /// Takes up to one burst from the front of `bytes`, and returns how many bytes. What the device
    /// has no room for is kept, and until that has left, send() takes nothing.
    std::size_t send(Bytes bytes);

    /// Retries what was kept, and returns whether all has left. Needed after the last send().
    bool flush();

    /// Copies out payloads in the order they came, and returns how many bytes: 0 if none waits.
    std::size_t receive(MutableBytes into);

private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

} // namespace trunkline::nic::dpdk
