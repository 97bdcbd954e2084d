#pragma once

#include "nic/dpdk/log.hh"
#include "nic/dpdk/stall_detector.hh"
#include "nic/dpdk/worker_queue.hh"

#include <deque>
#include <mutex>

namespace trunkline::nic::dpdk {

/// Keeps a device in service, other than a memif. It starts the device and proves its queues before
/// the link counts as up, releases it when it is reset or removed, and takes it back.
class DeviceKeeper {
public:
    DeviceKeeper(Device& device, HandOff& hand_off, const std::deque<WorkerQueue>& queues,
                 LogFunction log);

    /// A few times a second, always on one thread, which has an lcore. It may block.
    void tend(Time now);

    /// Why the device is out of service, or nothing. Any thread may ask.
    std::string fault() const;

private:
    void take_back(Time now);
    void run(Time now);
    void prove(Time now);
    void release(Time now, const std::string& why);
    void set_fault(const std::string& fault);
    StallDetector::Totals traffic() const;

    Device& device_;
    HandOff& hand_off_;
    const std::deque<WorkerQueue>& queues_;
    const LogFunction log_;
    std::optional<StallDetector> stalls_; // Once a NIC's queues have been proven.
    Time retry_at_{};
    Duration retry_after_;
    mutable std::mutex fault_mutex_;
    std::string fault_;
};

} // namespace trunkline::nic::dpdk
