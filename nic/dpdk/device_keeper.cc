#include "nic/dpdk/device_keeper.hh"

#include <rte_timer.h>

namespace trunkline::nic::dpdk {
namespace {

/// The first also gives the kernel time to finish a removal.
constexpr Duration retry_after_min = std::chrono::seconds(1);
constexpr Duration retry_after_max = std::chrono::seconds(16);

} // namespace

DeviceKeeper::DeviceKeeper(Device& device, HandOff& hand_off, const std::deque<WorkerQueue>& queues,
                           LogFunction log)
    : device_(device), hand_off_(hand_off), queues_(queues), log_(std::move(log)),
      retry_after_(retry_after_min) {
    if (!device.is_open()) {
        hand_off_.set_recall(true);
        set_fault("it is not in this host; check dpdk_device, or plug it in");
    }
}

void DeviceKeeper::tend(Time now) try {
    hand_off_.is_recall() ? take_back(now) : run(now);
} catch (const std::runtime_error& error) {
    release(now, error.what());
}

void DeviceKeeper::take_back(Time now) {
    const auto is_parked = [&](const WorkerQueue& queue) { return queue.is_parked_for(hand_off_); };
    if (!device_.is_present()) {
        retry_at_ = now + retry_after_min; // For udev to bind it.
        retry_after_ = retry_after_min;
    } else if (now >= retry_at_ && std::ranges::all_of(queues_, is_parked)) {
        device_.note_missed(hand_off_.clear());
        if (!device_.is_open()) {
            device_.pool().refill();
        }
        const QuietAttempt quiet;
        device_.reopen();
        hand_off_.set_recall(false);
    }
}

void DeviceKeeper::run(Time now) {
    if (device_.name().is_nic()) {
        rte_timer_manage(); // ENA's watchdog, which asks for a reset.
    }
    if (const Event event = device_.take_event(); event != Event::none) {
        release(now, event == Event::reset ? "it was reset" : "it was removed");
        return;
    }
    if (!device_.is_started()) {
        device_.start();
    }
    device_.refresh();
    if (!device_.name().is_nic()) {
        device_.admit(device_.started_queues());
        set_fault({});
    } else if (!device_.has_carrier()) {
        set_fault({});
    } else if (!stalls_ || stalls_->suspects(traffic(), now)) {
        prove(now);
    }
}

// A queue that has never sent is left unused. One that has stopped needs the device reset.
void DeviceKeeper::prove(Time now) {
    const unsigned hoped = stalls_ ? device_.queues() : device_.started_queues();
    const unsigned proven = device_.proven_queues(hoped);
    device_.refresh();
    if (proven < hoped && !device_.has_carrier()) { // Then the proof says nothing.
        stalls_.reset();
        device_.stop();
        return;
    }
    if (proven < (stalls_ ? hoped : 1)) {
        release(now, "it does not send");
        return;
    }
    if (!stalls_) {
        stalls_.emplace(device_.transmit_ring_packets(), traffic(), now);
        log_(LogLevel::info, device_.name().name() + ": " + std::string(device_.driver()) +
                                 " sends on " + std::to_string(proven) + " of " +
                                 std::to_string(hoped) + " queues");
    }
    retry_after_ = retry_after_min;
    set_fault({});
    device_.admit(proven);
}

void DeviceKeeper::release(Time now, const std::string& why) {
    set_fault(why);
    stalls_.reset();
    {
        const QuietAttempt quiet; // A driver complains of each register that it cannot reach.
        device_.release();
    }
    hand_off_.set_recall(true);
    retry_at_ = now + retry_after_;
    retry_after_ = std::min(2 * retry_after_, retry_after_max);
}

void DeviceKeeper::set_fault(const std::string& fault) {
    const std::string name = device_.name().name();
    const std::string text = fault.empty() ? "" : name + " is out of service: " + fault;
    if (text == this->fault()) {
        return;
    }
    log_(fault.empty() ? LogLevel::info : LogLevel::error,
         fault.empty() ? name + " is in service again" : text);
    const std::lock_guard lock(fault_mutex_);
    fault_ = text;
}

std::string DeviceKeeper::fault() const {
    const std::lock_guard lock(fault_mutex_);
    return fault_;
}

StallDetector::Totals DeviceKeeper::traffic() const {
    StallDetector::Totals totals;
    for (const WorkerQueue& queue : queues_) {
        const Counters& counters = queue.counters();
        totals.push_back(
            {counters.packets_in.get(), counters.packets_out.get(), counters.bursts_refused.get()});
    }
    return totals;
}

} // namespace trunkline::nic::dpdk
