#pragma once

#include "base/time.hh"
#include "nic/dpdk/counters.hh"
#include "nic/dpdk/log.hh"

#include <thread>
#include <vector>

namespace trunkline::nic::dpdk {

class Device;

/// A thread for what workers may not do: it asks the driver for the link's state, and logs changes
/// of it and the drops that an operator can cure.
class Monitor {
public:
    Monitor(Device& device, std::vector<const Counters*> counters, LogFunction log);

private:
    void run(const std::stop_token& stop);
    void report_link();
    void report_drops();

    Device& device_;
    const std::vector<const Counters*> counters_;
    const LogFunction log_;
    Time link_due_at_;
    std::uint32_t link_changes_ = 0;
    std::array<bool, CounterSet<Drop>::size> is_reported_{};
    std::jthread thread_;
};

} // namespace trunkline::nic::dpdk
