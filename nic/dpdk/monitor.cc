#include "nic/dpdk/monitor.hh"

#include "base/os/thread.hh"

#include <rte_lcore.h>

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>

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
    {Drop::no_neighbour,
     "a peer or the router does not say its MAC address; check that it is up, and "
     "check dpdk_address, dpdk_router and dpdk_vlan"},
    {Drop::refused, "the driver refuses to send some packets; check dpdk_mtu"},
});

} // namespace

Monitor::Monitor(Device& device, HandOff& hand_off, const std::deque<WorkerQueue>& queues,
                 LogFunction log)
    : device_(device), hand_off_(hand_off), queues_(queues), log_(std::move(log)),
      link_due_at_(Clock::now() + link_patience), stop_event_(::eventfd(0, EFD_CLOEXEC)) {
    if (device.name().kind() != DeviceKind::memif) {
        keeper_.emplace(device, hand_off, queues, log_);
    }
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Monitor::run(const std::stop_token& stop) {
    name_this_thread("dpdk-monitor");
    if (keeper_) {
        rte_thread_register(); // Drivers' timers need an lcore.
    }
    const std::stop_callback on_stop(stop, [this] { ::eventfd_write(stop_event_.get(), 1); });
    for (Time due{}; !stop.stop_requested();) {
        if (const Time now = Clock::now(); now >= due) {
            due = now + interval;
            if (keeper_) {
                keeper_->tend(now);
            }
            report_link();
            report_drops();
        }
        const int arp_socket = device_.isolation() ? device_.isolation()->arp_socket() : -1;
        std::array<pollfd, 2> watched{{{stop_event_.get(), POLLIN}, {arp_socket, POLLIN}}};
        ::poll(watched.data(), watched.size(), interval.count());
        if (watched.back().revents != 0) {
            pass_on_arp();
        }
    }
}

void Monitor::pass_on_arp() {
    rte_mbuf* packet = device_.isolation()->take_arp(device_.pool());
    if (packet != nullptr && hand_off_.from_kernel().push({&packet, 1}) == 0) {
        rte_pktmbuf_free(packet);
        device_.note_missed(1);
    }
}

void Monitor::report_link() {
    const std::uint32_t changes = device_.link().changes();
    if (changes == 0 && Clock::now() >= link_due_at_ && fault().empty()) {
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
        const auto has_dropped = [&](const WorkerQueue& queue) {
            return queue.counters().drops[each.drop].get() > 0;
        };
        if (!is_reported && std::ranges::any_of(queues_, has_dropped)) {
            is_reported = true;
            log_(LogLevel::warning, device_.name().name() + ": " + std::string(each.text));
        }
    }
}

} // namespace trunkline::nic::dpdk
