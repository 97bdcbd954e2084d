#pragma once

#include "nic/dpdk/gate.hh"
#include "nic/dpdk/link_state.hh"
#include "nic/dpdk/memif_socket.hh"
#include "wire/descriptor.hh"

#include <semaphore>

namespace trunkline::nic::dpdk {

/// Starts a memif port, and brings it back whenever its other end has gone and returned.
///
/// When the other end goes, the driver unmaps the rings on DPDK's interrupt thread, with no regard
/// for a worker that is reading them. So that thread and the workers take turns. While the link is
/// up, the keeper holds the thread in an alarm callback and watches the driver's sockets in its
/// place. When one has news, the keeper closes the gate and gives the thread back for a moment.
class MemifKeeper {
public:
    /// Throws std::runtime_error.
    MemifKeeper(std::uint16_t port_id, MemifSocket socket, Gate& gate, LinkState& link);
    MemifKeeper(const MemifKeeper&) = delete;
    MemifKeeper& operator=(const MemifKeeper&) = delete;

    /// Holds the interrupt thread for good: the driver leaves its listener registered after it
    /// has freed it, and the next client to connect would crash the process.
    ~MemifKeeper();

private:
    static void on_alarm(void* self);
    void take_turn();
    bool is_connected() const;
    void wait_for_news() const;
    void redial();

    const std::uint16_t port_id_;
    const MemifSocket socket_;
    Gate& gate_;
    LinkState& link_;
    bool is_started_ = false;
    wire::Descriptor stop_event_;
    std::atomic<bool> is_stopping_{false};
    std::binary_semaphore has_stopped_{0};
};

} // namespace trunkline::nic::dpdk
