#include "nic/dpdk/device.hh"

#include "base/time.hh"
#include "nic/dpdk/device_errors.hh"
#include "nic/dpdk/headers.hh"
#include "nic/dpdk/queue_proof.hh"
#include "nic/dpdk/quirks.hh"

#include <rte_dev.h>

#include <filesystem>

namespace trunkline::nic::dpdk {
namespace {

using namespace std::chrono_literals;

constexpr std::uint16_t ring_descriptors = 2048;
constexpr unsigned busy_queue_attempts = 13; // With growing pauses, 3.9 s in all.
constexpr Duration busy_queue_pause = 50ms;

bool is_in_host(const DeviceName& device) {
    if (device.is_kernel_interface()) {
        const auto interface = KernelInterface::named(*device.option("iface"));
        return interface && interface->is_up();
    }
    std::error_code error;
    return !device.is_nic() || std::filesystem::exists("/" + device.sysfs_folder(), error) || error;
}

/// RTE_MAX_ETHPORTS if DPDK has not opened it.
std::uint16_t find_port(const DeviceName& device, const std::string& name) {
    std::uint16_t port_id = RTE_MAX_ETHPORTS;
    if (device.kind() == DeviceKind::vmbus) { // That bus cannot be searched.
        return rte_eth_dev_get_port_by_name(name.c_str(), &port_id) == 0 ? port_id
                                                                         : RTE_MAX_ETHPORTS;
    }
    if (rte_dev_iterator matches{}; rte_eth_iterator_init(&matches, name.c_str()) == 0) {
        port_id = rte_eth_iterator_next(&matches);
        rte_eth_iterator_cleanup(&matches);
    }
    return port_id;
}

[[noreturn]] void reject_unopened(const DeviceName& device) {
    reject_device("cannot open " + device.name() + ": " + remedy_for(device));
}

/// A PCI device may come later, as it may after a removal.
std::uint16_t first_port_of(const DeviceName& device) {
    const std::uint16_t port_id = find_port(device, device.bus_name());
    if (port_id == RTE_MAX_ETHPORTS && (device.kind() != DeviceKind::pci || is_in_host(device))) {
        reject_unopened(device);
    }
    return port_id;
}

rte_eth_dev_info info_of(std::uint16_t port_id) {
    rte_eth_dev_info info{};
    if (const int result = rte_eth_dev_info_get(port_id, &info); result != 0) {
        reject_device(std::string("the driver does not describe it: ") + rte_strerror(-result));
    }
    return info;
}

std::size_t buffer_frame_bytes(const Settings& settings, const DeviceName& device) {
    // NICs count buffer sizes in whole KiB, and want room for two tags and the CRC.
    const std::size_t frame_bytes =
        sizeof(EthernetHeader) + 2 * sizeof(VlanHeader) + settings.mtu + RTE_ETHER_CRC_LEN;
    // The af_packet driver copies a whole slot of its ring without checking that it fits.
    const std::size_t slot_bytes =
        std::strtoul(device.option("framesz").value_or("0").c_str(), nullptr, 10);
    return RTE_ALIGN_CEIL(std::max({frame_bytes, slot_bytes, 2 * kib}), kib);
}

std::size_t buffer_count(unsigned queues, unsigned workers, std::size_t buffers_per_worker) {
    // The thread that opens the device and the one that tends it have caches too.
    const std::size_t cached = (workers + 2) * 2 * BufferPool::cache_buffers;
    return queues * 2 * ring_descriptors + workers * buffers_per_worker + cached;
}

bool uses_dma(const DeviceName& device) {
    return device.is_nic() || device.kind() == DeviceKind::other_virtual;
}

} // namespace

std::size_t Device::memory_bytes(std::span<const Settings> ports, unsigned workers,
                                 std::size_t buffers_per_worker) {
    std::size_t bytes = 64 * mib;
    for (const Settings& port : ports) {
        bytes += 2 * buffer_count(workers, workers, buffers_per_worker) *
                 buffer_frame_bytes(port, DeviceName(port.device));
    }
    return bytes;
}

std::unique_ptr<Eal> Device::start_dpdk(std::span<const Settings> ports, unsigned workers,
                                        std::size_t buffers_per_worker, const LogFunction& log) {
    for (const Settings& port : ports) {
        const DeviceName device(port.device);
        if (device.kind() == DeviceKind::memif) {
            MemifSocket(device).remove_if_stale();
        }
        port.rewording([&] { check_prerequisites(device); });
    }
    return std::make_unique<Eal>(ports, memory_bytes(ports, workers, buffers_per_worker), log);
}

Device::Device(const Eal& eal, const Settings& settings, unsigned workers,
               std::size_t buffers_per_worker)
    : eal_(eal), settings_(settings), name_(eal.device_of(settings)),
      port_id_(first_port_of(name_)),
      queues_max_(is_open() ? plan_device(settings, name_, workers, info_of(port_id_)).queues
                            : std::min(workers, settings.queues != 0 ? settings.queues : workers)),
      pool_({.name = settings.key_prefix + "packets" + std::to_string(port_id_),
             .buffers = buffer_count(queues_max_, workers, buffers_per_worker),
             .frame_bytes = buffer_frame_bytes(settings, name_),
             .numa_node = eal.has_huge_pages() && is_open() ? rte_eth_dev_socket_id(port_id_)
                                                            : SOCKET_ID_ANY,
             .is_for_dma = uses_dma(name_)}),
      gate_(queues_max_), traits_(Traits{.mtu = settings.mtu}) {
    if (!is_open()) {
        return;
    }
    share_with_kernel();
    if (name_.kind() == DeviceKind::memif) {
        check(set_up_queues(queues_max_), "set up");
        queues_ = queues_max_;
        eal_.memif_keeper()->add({port_id_, queues_max_, MemifSocket(name_), gate_, link_});
        return;
    }
    name_.kind() == DeviceKind::af_xdp ? start_xdp(busy_queue_attempts) : start();
    queues_max_ = plan_.queues;
    // A driver's timers run on the thread that starts it, so that is left to the one that tends it.
    name_.is_nic() ? stop() : admit(queues_max_);
}

// A constructor that throws does not close the device: after a failed set-up the AF_XDP driver
// would use freed memory, and detach the XDP program of whoever has the queue.
Device::~Device() {
    if (name_.kind() == DeviceKind::memif) {
        eal_.memif_keeper()->stop();
    }
    if (is_open()) {
        rte_eth_dev_stop(port_id_);
        rte_eth_dev_close(port_id_);
    }
}

void Device::reopen() {
    if (!is_open()) {
        probe();
        share_with_kernel();
    }
    if (name_.kind() == DeviceKind::af_xdp) {
        start_xdp(1);
    }
}

/// A virtual device takes a new name each time, since a failed one cannot be removed.
void Device::probe() {
    const std::string suffix = name_.is_nic() ? "" : "_again" + std::to_string(++probes_);
    rte_dev_probe(name_.text(suffix).c_str());
    port_id_ = find_port(name_, name_.bus_name() + suffix);
    if (!is_open()) {
        reject_unopened(name_);
    }
    is_set_up_ = false;
    dpdk::take_event(port_id_); // It was about the last device that had this id.
}

void Device::share_with_kernel() {
    const rte_eth_dev_info info = info_of(port_id_);
    driver_ = info.driver_name;
    const std::optional<std::string> remote =
        driver() == "net_tap" ? name_.option("remote") : std::nullopt;
    const bool is_shared = remote || driver().find("mlx") != std::string_view::npos;
    interface_.reset();
    if (remote || name_.is_kernel_interface()) {
        interface_ = KernelInterface::named(remote ? *remote : *name_.option("iface"));
    } else if (is_shared) {
        interface_.emplace(info.if_index);
    }
    if (is_shared) {
        check(interface_ ? 0 : -ENODEV, "isolate");
        isolation_.emplace(port_id_, settings_, *interface_);
    }
}

// Many drivers take only a power of two, or fewer than they offer. netvsc can be set up only once.
void Device::start() {
    const bool may_use_fewer = uses_dma(name_) && name_.kind() != DeviceKind::vmbus;
    for (unsigned queues = queues_max_; queues > 1 && may_use_fewer;
         queues = std::bit_floor(queues - 1)) {
        if (const QuietAttempt quiet; try_start(queues) == 0) {
            return;
        }
    }
    check(try_start(may_use_fewer ? 1 : queues_max_), "start");
}

int Device::try_start(unsigned queues) {
    int result = is_set_up_ && queues == plan_.queues ? 0 : set_up_queues(queues);
    result = result == 0 ? rte_eth_dev_start(port_id_) : result;
    if (result != 0) {
        return result;
    }
    is_started_ = true;
    result = admit_multicast();
    if (result == 0 && isolation_) {
        result = isolation_->claim_own_packets(plan_);
    }
    if (result != 0) {
        stop();
    }
    return result;
}

int Device::set_up_queues(unsigned queues) {
    Settings settings = settings_;
    settings.queues = name_.kind() == DeviceKind::memif ? queues : 0;
    const rte_eth_dev_info info = info_of(port_id_);
    plan_ = plan_device(settings, name_, queues, info);
    if (isolation_) {
        keep_kernels_mtu(plan_, interface_->mtu().value_or(plan_.mtu), info);
    }
    std::uint16_t rx_descriptors = ring_descriptors;
    std::uint16_t tx_descriptors = ring_descriptors;
    int result = rte_eth_dev_configure(port_id_, plan_.queues, plan_.queues, &plan_.configuration);
    if (result == 0) {
        result = finish_configuring(port_id_, driver(), plan_);
    }
    if (result == 0) {
        result = rte_eth_dev_adjust_nb_rx_tx_desc(port_id_, &rx_descriptors, &tx_descriptors);
    }
    transmit_ring_packets_ = tx_descriptors;
    const int node = pool_.get()->socket_id;
    for (std::uint16_t queue = 0; result == 0 && queue < plan_.queues; ++queue) {
        // Only a busy first queue can be tried again, and the kernel frees them one by one.
        if (queue != 0 && name_.kind() == DeviceKind::af_xdp) {
            std::this_thread::sleep_for(2 * busy_queue_pause);
        }
        result =
            rte_eth_rx_queue_setup(port_id_, queue, rx_descriptors, node, nullptr, pool_.get());
        if (result == 0) {
            result = rte_eth_tx_queue_setup(port_id_, queue, tx_descriptors, node, nullptr);
        }
    }
    if (result == 0 &&
        (plan_.configuration.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER) != 0) {
        result = rte_eth_dev_vlan_filter(port_id_, settings_.vlan, 1);
    }
    if (result == 0 && isolation_) {
        result = isolation_->begin();
    }
    rte_ether_addr address{};
    result = result == 0 ? rte_eth_macaddr_get(port_id_, &address) : result;
    traits_ = Traits{std::to_array(address.addr_bytes), plan_.mtu, plan_.offloads_checksums};
    is_set_up_ = result == 0;
    return result;
}

/// IPv6 asks for a neighbour by multicast. A device that has no filter for it takes all.
int Device::admit_multicast() {
    if (settings_.ip.is_ipv4()) {
        return 0;
    }
    if (interface_) { // It fails on a host without IPv6, where the NIC may take all anyway.
        group_membership_ = interface_->join(solicited_node_group(settings_.ip));
        return 0;
    }
    const int result = rte_eth_allmulticast_enable(port_id_);
    // An untrusted virtual function may only list its groups.
    std::array groups{
        std::bit_cast<rte_ether_addr>(mac_of_group(all_nodes)),
        std::bit_cast<rte_ether_addr>(mac_of_group(solicited_node_group(settings_.ip)))};
    const QuietAttempt quiet;
    const bool are_listed =
        rte_eth_dev_set_mc_addr_list(port_id_, groups.data(), groups.size()) == 0;
    return are_listed || result == -ENOTSUP ? 0 : result;
}

/// The kernel frees a dead process's AF_XDP queue a little later, and says EBUSY until then. The
/// driver hides the cause, loses a ring's worth of buffers, and leaves a port that can be neither
/// set up again nor closed, so each attempt gets a new port. No worker may hold a buffer.
void Device::start_xdp(unsigned attempts) {
    const bool had_program = interface_ && interface_->has_xdp_program();
    for (unsigned attempt = 1; attempt < attempts; ++attempt) {
        const QuietAttempt quiet;
        if (try_start(queues_max_) == 0) {
            return;
        }
        pool_.refill();
        std::this_thread::sleep_for(attempt * busy_queue_pause);
        probe();
    }
    const int result = try_start(queues_max_);
    if (result != 0) {
        port_id_ = RTE_MAX_ETHPORTS;
        if (interface_ && !had_program) {
            interface_->remove_xdp_program();
        }
    }
    check(result, "start");
}

unsigned Device::proven_queues(unsigned queues) {
    gate_.close();
    std::uint16_t queue = 0;
    while (queue < queues &&
           prove_queue(port_id_, queue, transmit_ring_packets_, traits().mac, pool_)) {
        ++queue;
    }
    return queue;
}

void Device::admit(unsigned sending_queues) {
    is_admitted_ = true;
    queues_ = sending_queues;
    gate_.open(plan_.queues);
    refresh();
}

void Device::stop() {
    is_admitted_ = has_carrier_ = false;
    link_.set(false);
    gate_.close();
    if (std::exchange(is_started_, false)) {
        rte_eth_dev_stop(port_id_);
    }
}

void Device::release() {
    stop();
    isolation_.reset();
    group_membership_ = {};
    // DPDK cannot open a VMBus device a second time.
    if (!is_open() || name_.kind() == DeviceKind::vmbus) {
        return;
    }
    rte_eth_dev_info info{};
    const bool is_described = rte_eth_dev_info_get(port_id_, &info) == 0;
    rte_eth_dev_close(std::exchange(port_id_, RTE_MAX_ETHPORTS));
    if (is_described) {
        rte_dev_remove(info.device);
    }
    free_leftovers(driver(), name_);
}

void Device::refresh() {
    if (!is_started_) { // A memif's keeper sets the link, and it drops nothing.
        return;
    }
    if (name_.is_kernel_interface()) { // Their drivers always say that it is up.
        has_carrier_ = interface_ && interface_->has_carrier();
    } else if (rte_eth_link link{}; rte_eth_link_get_nowait(port_id_, &link) == 0) {
        has_carrier_ = link.link_status == RTE_ETH_LINK_UP;
    }
    link_.set(has_carrier_ && is_admitted_);
    if (rte_eth_stats stats{}; rte_eth_stats_get(port_id_, &stats) == 0) {
        const std::uint64_t missed = stats.imissed + stats.rx_nombuf;
        const std::uint64_t before = std::exchange(missed_by_driver_, missed);
        note_missed(missed >= before ? missed - before : missed); // A start may reset them.
    }
}

Event Device::take_event() {
    const bool is_gone = interface_ ? !interface_->exists() : !is_present();
    return is_gone ? Event::removal : dpdk::take_event(port_id_);
}

void Device::note_missed(std::uint64_t packets) {
    packets_missed_.add(packets);
}

bool Device::is_present() const {
    return is_in_host(name_);
}

void Device::check(int result, std::string_view step) const {
    if (result != 0) {
        reject_device("cannot " + std::string(step) + " " + name_.name() + " (" +
                      rte_strerror(-result) + "): " + remedy_for(name_));
    }
}

} // namespace trunkline::nic::dpdk
