#include "nic/dpdk/port.hh"

#include "nic/dpdk/monitor.hh"
#include "nic/dpdk/random.hh"
#include "nic/dpdk/worker_queue.hh"

#include <deque>

namespace trunkline::nic::dpdk {

struct Port::Parts {
    Parts(const Settings& settings, unsigned workers, LogFunction log,
          std::function<void(unsigned)> wake_worker)
        : device(settings, workers, WorkerQueue::buffers_max, log),
          interface{.mac = device.mac(),
                    .ip = settings.ip,
                    .prefix_length = settings.prefix_length,
                    .router_ip = settings.router_ip,
                    .vlan = settings.vlan,
                    .offloads = device.offloads()},
          udp_port(settings.udp_port), hand_off(workers, device.queues(), std::move(wake_worker)) {
        std::vector<const Counters*> counters;
        for (unsigned worker = 0; worker < workers; ++worker) {
            queues.emplace_back(settings, interface, device, hand_off, worker);
            counters.push_back(&queues.back().counters());
        }
        monitor.emplace(device, std::move(counters), std::move(log));
    }

    Device device;
    const Interface interface;
    const std::uint16_t udp_port;
    const HandOff hand_off;
    std::deque<WorkerQueue> queues;
    std::optional<Monitor> monitor;
};

Port::Port(const Settings& settings, unsigned workers, LogFunction log,
           std::function<void(unsigned)> wake_worker) {
    validate(settings);
    if (workers == 0) {
        throw std::runtime_error("workers: a DPDK port needs at least one");
    }
    parts_ = std::make_unique<Parts>(settings, workers, std::move(log), std::move(wake_worker));
}

Port::~Port() = default;

Queue& Port::queue(unsigned worker) {
    return parts_->queues.at(worker);
}

UdpAddress Port::address() const {
    return {parts_->interface.ip, parts_->udp_port};
}

bool Port::is_up() const {
    return parts_->device.link().is_up();
}

std::string Port::driver() const {
    return std::string(parts_->device.driver());
}

unsigned Port::hardware_queues() const {
    return parts_->device.queues();
}

bool Port::has_route_to(std::uint32_t ip) const {
    return parts_->interface.next_hop(ip).has_value();
}

std::size_t Port::buffers_free() const {
    return parts_->device.pool().free_count();
}

std::size_t Port::buffers_total() const {
    return parts_->device.pool().total_count();
}

std::uint64_t Port::packets_missed() const {
    return parts_->device.packets_missed();
}

std::uint64_t Port::new_lane_id(unsigned worker) {
    const std::uint64_t workers = parts_->hand_off.workers();
    return secure_random() % (UINT64_MAX / workers) * workers + worker;
}

} // namespace trunkline::nic::dpdk
