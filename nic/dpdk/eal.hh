#pragma once

#include "nic/dpdk/device_name.hh"
#include "nic/dpdk/log.hh"
#include "nic/dpdk/memif_keeper.hh"
#include "nic/dpdk/settings.hh"

#include <memory>

namespace trunkline::nic::dpdk {

/// Starts DPDK's environment with the devices of `ports` and no files, and routes its log.
///
/// rte_eal_cleanup() is never called. It frees only what the process's exit frees, and in 22.11 it
/// unmaps memory that the interrupt thread, which it leaves running, still uses.
class Eal {
public:
    /// `memory_bytes` is reserved, untouched, when there are no huge pages to grow into. What is
    /// not a port's own, such as `eal_arguments`, comes from the first. Throws std::runtime_error.
    Eal(std::span<const Settings> ports, std::size_t memory_bytes, const LogFunction& log);

    bool has_huge_pages() const { return has_huge_pages_; }

    /// A port's device, with the options that DPDK was given.
    DeviceName device_of(const Settings& port) const;

    /// Null if no port is a memif.
    MemifKeeper* memif_keeper() const { return memif_keeper_.get(); }

private:
    /// Sends DPDK's log to a function for as long as it lives.
    struct LogRoute {
        explicit LogRoute(const LogFunction& log);
        LogRoute(const LogRoute&) = delete;
        LogRoute& operator=(const LogRoute&) = delete;
        ~LogRoute();
    };

    LogRoute log_route_;
    const bool has_huge_pages_;
    std::unique_ptr<MemifKeeper> memif_keeper_;
};

/// While it lives, DPDK's messages from this thread count as debug: for attempts that may fail.
class QuietAttempt {
public:
    QuietAttempt();
    QuietAttempt(const QuietAttempt&) = delete;
    QuietAttempt& operator=(const QuietAttempt&) = delete;
    ~QuietAttempt();

private:
    bool was_quiet_;
};

} // namespace trunkline::nic::dpdk
