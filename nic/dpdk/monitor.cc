#include "nic/dpdk/monitor.hh"

#include "base/os/thread.hh"
#include "nic/dpdk/device.hh"

#include <algorithm>
#include <condition_variable>

namespace trunkline::nic::dpdk {
namespace {

constexpr auto interval = std::chrono::milliseconds(200);
constexpr auto link_patience = std::chrono::seconds(10);

struct Advice {
    Drop drop;
    std::string_view text;
};

constexpr auto advice = std::to_array<Advice>({
    {Drop::partial_checksum,
     "dropping UDP packets whose sender left the checksum to an offload that never ran, as on a "
     "veth; run `ethtool -K INTERFACE tx off` on the sender's interface"},
    {Drop::no_route, "dropping packets for a peer outside the subnet of dpdk_address; set "
                     "dpdk_router"},
    {Drop::no_neighbour, "a peer or the router does not answer ARP; check that it is up, and "
                         "check dpdk_address, dpdk_router and dpdk_vlan"},
});

} // namespace

Monitor::Monitor(Device& device, std::vector<const Counters*> counters, LogFunction log)
    : device_(device), counters_(std::move(counters)), log_(std::move(log)),
      link_due_at_(Clock::now() + link_patience),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Monitor::run(const std::stop_token& stop) {
    name_this_thread("dpdk-monitor");
    std::mutex mutex;
    std::condition_variable_any sleeper;
    std::unique_lock lock(mutex);
    while (!stop.stop_requested()) {
        device_.refresh();
        report_link();
        report_drops();
        sleeper.wait_for(lock, stop, interval, [] { return false; });
    }
}

void Monitor::report_link() {
    const std::uint32_t changes = device_.link().changes();
    if (changes == 0 && Clock::now() >= link_due_at_) {
        link_due_at_ = never;
        log_(LogLevel::warning,
             device_.name().name() + ": the link has not come up; " +
                 (device_.name().kind() == DeviceKind::memif
                      ? "the other end needs the other role, and the same socket, socket-abstract, "
                        "id, secret and dpdk_queues"
                      : "check the cable and the switch port"));
    }
    if (std::exchange(link_changes_, changes) == changes) {
        return;
    }
    if (device_.link().is_up()) {
        log_(LogLevel::info, device_.name().name() + ": the link is up");
    } else {
        log_(LogLevel::warning, device_.name().name() + ": the link is down");
    }
}

// Once each: the counters tell how it goes on.
void Monitor::report_drops() {
    for (const Advice& each : advice) {
        bool& is_reported = is_reported_[static_cast<std::size_t>(each.drop)];
        const auto has_dropped = [&](const Counters* of) { return of->drops[each.drop].get() > 0; };
        if (!is_reported && std::ranges::any_of(counters_, has_dropped)) {
            is_reported = true;
            log_(LogLevel::warning, device_.name().name() + ": " + std::string(each.text));
        }
    }
}

} // namespace trunkline::nic::dpdk
