#include "nic/dpdk/port.hh"

#include "base/os/random.hh"
#include "nic/dpdk/monitor.hh"
#include "nic/dpdk/worker_queue.hh"

#include <deque>

namespace trunkline::nic::dpdk {

namespace {

std::size_t buffers_per_worker(const Settings& settings, unsigned workers) {
    const std::size_t staged = settings.udp_senders * UdpSender::staged_packets_max;
    return WorkerQueue::buffers_max + (staged + workers - 1) / workers;
}

std::size_t buffers_per_worker(std::span<const Settings> ports, unsigned workers) {
    return buffers_per_worker(*std::ranges::max_element(ports, {}, &Settings::udp_senders),
                              workers);
}

class PortReceiver final : public DatagramReceiver {
public:
    PortReceiver(WorkerQueue& queue, std::uint16_t udp_port) : queue_(queue), udp_port_(udp_port) {}

    std::string_view start(DatagramSink& sink) override {
        queue_.deliver(udp_port_, sink);
        return {};
    }
    std::uint64_t take_overflows() override { return 0; }

private:
    WorkerQueue& queue_;
    std::uint16_t udp_port_;
};

} // namespace

struct Port::Parts {
    Parts(std::shared_ptr<const Eal> environment, const Settings& settings, unsigned workers,
          LogFunction log, std::function<void(unsigned)> wake_worker)
        : eal(std::move(environment)),
          device(*eal, settings, workers, buffers_per_worker(settings, workers)),
          interface{.mac = device.traits().mac,
                    .ip = settings.ip,
                    .prefix_length = settings.prefix_length,
                    .router_ip = settings.router_ip,
                    .vlan = settings.vlan},
          udp_port(settings.udp_port),
          hand_off(workers, device.queues_max(), std::move(wake_worker)) {
        for (unsigned worker = 0; worker < workers; ++worker) {
            queues.emplace_back(settings, interface, device, hand_off, worker);
        }
        monitor.emplace(device, hand_off, queues, std::move(log));
    }

    const std::shared_ptr<const Eal> eal;
    Device device;
    const Interface interface;
    const std::uint16_t udp_port;
    HandOff hand_off;
    std::deque<WorkerQueue> queues;
    std::optional<Monitor> monitor;
};

std::size_t memory_bytes(std::span<const Settings> ports, unsigned workers) {
    return Device::memory_bytes(ports, workers, buffers_per_worker(ports, workers));
}

std::shared_ptr<const Eal> Port::start_dpdk(std::span<const Settings> ports, unsigned workers,
                                            const LogFunction& log) {
    validate(ports);
    if (workers == 0) {
        throw std::runtime_error("workers: a DPDK port needs at least one");
    }
    return Device::start_dpdk(ports, workers, buffers_per_worker(ports, workers), log);
}

Port::Port(std::shared_ptr<const Eal> eal, const Settings& settings, unsigned workers,
           const LogFunction& log, std::function<void(unsigned)> wake_worker) {
    const auto own_log = [settings, log](LogLevel level, std::string_view text) {
        log(level, settings.reworded(text));
    };
    parts_ = settings.rewording([&] {
        return std::make_unique<Parts>(std::move(eal), settings, workers, own_log,
                                       std::move(wake_worker));
    });
}

Port::~Port() = default;

Queue& Port::queue(unsigned worker) {
    return parts_->queues.at(worker);
}

std::unique_ptr<DatagramReceiver> Port::listen(std::uint16_t udp_port, unsigned worker) {
    for (WorkerQueue& queue : parts_->queues) {
        queue.steer(udp_port, worker);
    }
    return std::make_unique<PortReceiver>(parts_->queues.at(worker), udp_port);
}

std::string Port::mac() const {
    std::array<char, RTE_ETHER_ADDR_FMT_SIZE> text{};
    const auto address = std::bit_cast<rte_ether_addr>(parts_->device.traits().mac);
    rte_ether_format_addr(text.data(), text.size(), &address);
    return text.data();
}

Endpoint Port::address() const {
    return {parts_->interface.ip, parts_->udp_port};
}

bool Port::is_up() const {
    return parts_->device.link().is_up();
}

std::string Port::fault() const {
    return parts_->monitor->fault();
}

unsigned Port::queues() const {
    return parts_->device.queues();
}

std::string Port::driver() const {
    return std::string(parts_->device.driver());
}

bool Port::has_route_to(const IpAddress& ip) const {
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
    return random_u64() % (UINT64_MAX / workers) * workers + worker;
}

} // namespace trunkline::nic::dpdk
