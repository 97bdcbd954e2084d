#include "nic/dpdk/device.hh"

#include "base/time.hh"
#include "nic/dpdk/headers.hh"

#include <rte_dev.h>

#include <net/if.h>
#include <sys/socket.h>

namespace trunkline::nic::dpdk {
namespace {

using namespace std::chrono_literals;

constexpr std::uint16_t ring_descriptors = 2048;
constexpr int busy_queue_retries = 12; // With growing pauses, 3.9 s in all.
constexpr Duration busy_queue_pause = 50ms;

/// Without these options the AF_XDP driver waits in poll(), for a second, when nothing arrives.
bool may_busy_poll() {
    const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    return set_option(socket.get(), SOL_SOCKET, SO_PREFER_BUSY_POLL, 1);
}

/// What has to be so before DPDK probes the device.
void prepare(const DeviceName& device) {
    if (device.kind() == DeviceKind::memif) {
        MemifSocket(device).remove_if_stale();
    }
    if (device.is_kernel_interface() && ::if_nametoindex(device.option("iface")->c_str()) == 0) {
        reject_device("there is no interface '" + *device.option("iface") +
                      "'; `ip link` lists them");
    }
    if (device.kind() == DeviceKind::af_xdp && !may_busy_poll()) {
        reject_device(
            "af_xdp needs Linux 5.11 or later, and root or CAP_NET_ADMIN, CAP_NET_RAW, CAP_BPF "
            "and CAP_IPC_LOCK");
    }
}

std::string_view remedy_for(DeviceKind kind) {
    switch (kind) {
    case DeviceKind::pci:
        return "check the address, bind the device with `dpdk-devbind.py -b vfio-pci`, let this "
               "user open /dev/vfio, and install its librte-net driver";
    case DeviceKind::memif:
        return "check that no other server has this socket, that its folder exists and is "
               "writable, and that librte-net-memif23 is installed";
    case DeviceKind::af_xdp:
        return "check that no other process has this queue of the interface, that queue_count "
               "is within `ethtool -l`, that the interface has no foreign XDP program (`ip link "
               "set dev NAME xdp off`), and that librte-net-af-xdp23 is installed";
    case DeviceKind::af_packet:
        return "run as root or with CAP_NET_RAW, and install librte-net-af-packet23";
    case DeviceKind::other_virtual:
        break;
    }
    return "check its name and options, and install its librte-net driver";
}

std::uint16_t find_port(const DeviceName& device) {
    rte_dev_iterator matches{};
    std::uint16_t port_id = RTE_MAX_ETHPORTS;
    if (rte_eth_iterator_init(&matches, device.name().c_str()) == 0) {
        port_id = rte_eth_iterator_next(&matches);
        rte_eth_iterator_cleanup(&matches);
    }
    if (port_id == RTE_MAX_ETHPORTS) {
        reject_device("cannot open " + device.name() + ": " +
                      std::string(remedy_for(device.kind())));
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
    const std::size_t cached = (workers + 1) * 2 * BufferPool::cache_buffers;
    return queues * 2 * ring_descriptors + workers * buffers_per_worker + cached;
}

bool uses_dma(const DeviceName& device) {
    return device.kind() == DeviceKind::pci || device.kind() == DeviceKind::other_virtual;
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
        port.rewording([&] { prepare(DeviceName(port.device)); });
    }
    return std::make_unique<Eal>(ports, memory_bytes(ports, workers, buffers_per_worker), log);
}

Device::Device(const Eal& eal, const Settings& settings, unsigned workers,
               std::size_t buffers_per_worker)
    : eal_(eal), name_(eal.device_of(settings)), port_id_(find_port(name_)),
      info_(info_of(port_id_)), plan_(plan_device(settings, name_, workers, info_)),
      pool_({.name = "packets" + std::to_string(port_id_),
             .buffers = buffer_count(plan_.queues, workers, buffers_per_worker),
             .frame_bytes = buffer_frame_bytes(settings, name_),
             .numa_node = eal.has_huge_pages() ? rte_eth_dev_socket_id(port_id_) : SOCKET_ID_ANY,
             .is_for_dma = uses_dma(name_)}),
      gate_(plan_.queues) {
    if (name_.kind() != DeviceKind::af_xdp || !set_up_when_free()) {
        check(set_up_queues(), "set up");
    }
    rte_ether_addr address{};
    check(rte_eth_macaddr_get(port_id_, &address), "read the MAC address of");
    mac_ = std::to_array(address.addr_bytes);
    start(settings.vlan);
}

// A constructor that throws does not close the device: after a failed set-up the AF_XDP driver
// would use freed memory, and detach the XDP program of whoever has the queue.
Device::~Device() {
    if (name_.kind() == DeviceKind::memif) {
        eal_.memif_keeper()->stop();
    }
    rte_eth_dev_stop(port_id_);
    rte_eth_dev_close(port_id_);
}

void Device::refresh() {
    if (name_.kind() == DeviceKind::memif) { // Its keeper sets the link, and it drops nothing.
        return;
    }
    if (rte_eth_link link{}; rte_eth_link_get_nowait(port_id_, &link) == 0) {
        link_.set(link.link_status == RTE_ETH_LINK_UP);
    }
    if (rte_eth_stats stats{}; rte_eth_stats_get(port_id_, &stats) == 0) {
        packets_missed_.set(stats.imissed + stats.rx_nombuf);
    }
}

int Device::set_up_queues() {
    std::uint16_t rx_descriptors = ring_descriptors;
    std::uint16_t tx_descriptors = ring_descriptors;
    int result = rte_eth_dev_configure(port_id_, plan_.queues, plan_.queues, &plan_.configuration);
    if (result == 0) {
        result = rte_eth_dev_adjust_nb_rx_tx_desc(port_id_, &rx_descriptors, &tx_descriptors);
    }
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
    return result;
}

/// The kernel frees a dead process's AF_XDP queue a little later, and says EBUSY until then. The
/// driver hides the cause, loses a ring's worth of buffers, and leaves a port that can be neither
/// set up again nor closed, so each retry gets a new port.
bool Device::set_up_when_free() {
    const QuietAttempt quiet;
    for (int retry = 1; retry <= busy_queue_retries; ++retry) {
        if (pool_.reclaim_on_failure([&] { return set_up_queues() == 0; })) {
            return true;
        }
        std::this_thread::sleep_for(retry * busy_queue_pause);
        const std::string suffix = "_retry" + std::to_string(retry);
        check(rte_dev_probe(name_.text(suffix).c_str()), "reopen");
        check(rte_eth_dev_get_port_by_name((name_.name() + suffix).c_str(), &port_id_), "reopen");
    }
    return false;
}

void Device::start(std::uint16_t vlan) {
    if (name_.kind() == DeviceKind::memif) {
        eal_.memif_keeper()->add({port_id_, MemifSocket(name_), gate_, link_});
        return;
    }
    if ((plan_.configuration.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER) != 0) {
        check(rte_eth_dev_vlan_filter(port_id_, vlan, 1), "admit dpdk_vlan on");
    }
    check(rte_eth_dev_start(port_id_), "start");
    gate_.open();
    refresh();
}

void Device::check(int result, std::string_view step) const {
    if (result != 0) {
        reject_device("cannot " + std::string(step) + " " + name_.name() + " (" +
                      rte_strerror(-result) + "): " + std::string(remedy_for(name_.kind())));
    }
}

} // namespace trunkline::nic::dpdk
