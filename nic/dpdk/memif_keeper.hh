#pragma once

#include "base/os/descriptor.hh"
#include "base/time.hh"
#include "nic/dpdk/gate.hh"
#include "nic/dpdk/link_state.hh"
#include "nic/dpdk/memif_socket.hh"

#include <atomic>
#include <mutex>
#include <semaphore>

namespace trunkline::nic::dpdk {

/// Starts the process's memif ports, and brings each back whenever its other end has gone and
/// returned.
///
/// When the other end goes, the driver unmaps the rings on DPDK's interrupt thread, with no regard
/// for a worker that is reading them. So that thread and the workers take turns. While a link is
/// up, the keeper holds the thread in an alarm callback and watches the driver's sockets in its
/// place. When one has news, the keeper closes the gates and gives the thread back for a moment.
class MemifKeeper {
public:
    struct Memif {
        std::uint16_t port_id;
        unsigned queues;
        MemifSocket socket;
        Gate& gate;
        LinkState& link;
        bool is_started = false;
        bool is_refused = false;
    };

    /// `shares_thread` says that a NIC's driver needs the interrupt thread now and then too.
    /// Throws std::runtime_error.
    explicit MemifKeeper(bool shares_thread);
    MemifKeeper(const MemifKeeper&) = delete;
    MemifKeeper& operator=(const MemifKeeper&) = delete;
    ~MemifKeeper() { stop(); }

    void add(Memif memif);

    /// Before any port closes. It holds the interrupt thread for good: the driver leaves its
    /// listener registered after it has freed it, and the next client to connect would crash the
    /// process.
    void stop();

private:
    static void on_alarm(void* self);
    void take_turn();
    bool admits(Memif& memif) const;
    void redial_those_down();
    bool wait_for_news() const;

    const bool shares_thread_;
    // These two are the interrupt thread's alone.
    std::vector<Memif> memifs_;
    Time next_redial_{};
    std::mutex added_mutex_;
    std::vector<Memif> added_;
    Descriptor wake_event_;
    std::atomic<bool> is_stopping_{false};
    std::binary_semaphore has_stopped_{0};
};

} // namespace trunkline::nic::dpdk
