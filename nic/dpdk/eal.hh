#pragma once

#include "nic/dpdk/device_name.hh"
#include "nic/dpdk/log.hh"
#include "nic/dpdk/settings.hh"

namespace trunkline::nic::dpdk {

/// Starts DPDK's environment with one device and no files, and routes its log.
///
/// rte_eal_cleanup() is never called. It frees only what the process's exit frees, and in 22.11 it
/// unmaps memory that the interrupt thread, which it leaves running, still uses.
class Eal {
public:
    /// `memory_bytes` is reserved, untouched, when there are no huge pages to grow into.
    /// Throws std::runtime_error.
    Eal(const Settings& settings, const DeviceName& device, std::size_t memory_bytes,
        const LogFunction& log);

private:
    /// Sends DPDK's log to a function for as long as it lives.
    struct LogRoute {
        explicit LogRoute(const LogFunction& log);
        LogRoute(const LogRoute&) = delete;
        LogRoute& operator=(const LogRoute&) = delete;
        ~LogRoute();
    };

    LogRoute log_route_;
};

/// While it lives, DPDK's messages from this thread count as debug: for attempts that may fail.
class QuietAttempt {
public:
    QuietAttempt();
    QuietAttempt(const QuietAttempt&) = delete;
    QuietAttempt& operator=(const QuietAttempt&) = delete;
    ~QuietAttempt();
};

bool uses_huge_pages(const Settings& settings, const DeviceName& device);

} // namespace trunkline::nic::dpdk
