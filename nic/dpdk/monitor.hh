#pragma once

#include "nic/dpdk/device_keeper.hh"

#include <thread>

namespace trunkline::nic::dpdk {

/// A thread for what workers may not do: it tends the device, and logs changes of the link and the
/// drops that an operator can cure.
class Monitor {
public:
    Monitor(Device& device, HandOff& hand_off, const std::deque<WorkerQueue>& queues,
            LogFunction log);

    /// As in DeviceKeeper.
    std::string fault() const { return keeper_ ? keeper_->fault() : ""; }

private:
    void run(const std::stop_token& stop);
    void pass_on_arp();
    void report_link();
    void report_drops();

    Device& device_;
    HandOff& hand_off_;
    const std::deque<WorkerQueue>& queues_;
    const LogFunction log_;
    std::optional<DeviceKeeper> keeper_;
    Time link_due_at_;
    std::uint32_t link_changes_ = 0;
    std::array<bool, CounterSet<Drop>::size> is_reported_{};
    Descriptor stop_event_;
    std::jthread thread_;
};

} // namespace trunkline::nic::dpdk
