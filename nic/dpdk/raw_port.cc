#include "nic/dpdk/raw_port.hh"

#include "nic/dpdk/device.hh"
#include "nic/dpdk/headers.hh"

namespace trunkline::nic::dpdk {
namespace {

/// Set aside by the IEEE for local experiments.
constexpr std::uint16_t ether_type_raw = 0x88b5;

} // namespace

struct RawPort::Parts {
    Parts(const Settings& settings, const LogFunction& log)
        : eal(Device::start_dpdk({&settings, 1}, 1, 2 * burst_packets, log)),
          device(*eal, settings, 1, 2 * burst_packets), mtu(settings.mtu),
          header{broadcast_mac, device.mac(), ether_type_raw} {}

    const std::unique_ptr<Eal> eal;
    Device device;
    const std::size_t mtu;
    const EthernetHeader header;
    Burst unsent_storage{};
    Packets unsent; // Filled, but the device had no room.
    Burst received_storage{};
    Packets received; // Not yet read to the end.
};

RawPort::RawPort(const Settings& settings, const LogFunction& log)
    : parts_(std::make_unique<Parts>(settings, log)) {}

RawPort::~RawPort() = default;

bool RawPort::is_up() const {
    parts_->device.refresh();
    return parts_->device.link().is_up();
}

std::size_t RawPort::send(Bytes bytes) {
    Parts& port = *parts_;
    const std::size_t count = std::min((bytes.size() + port.mtu - 1) / port.mtu, burst_packets);
    if (!flush() || count == 0 ||
        rte_pktmbuf_alloc_bulk(port.device.pool().get(), port.unsent_storage.data(), count) != 0) {
        return 0;
    }
    port.unsent = Packets(port.unsent_storage).first(count);
    std::size_t taken = 0;
    for (rte_mbuf* packet : port.unsent) {
        const Bytes payload = bytes.subspan(taken, std::min(port.mtu, bytes.size() - taken));
        store(store(data_of(packet), port.header), payload);
        set_size(packet, sizeof port.header + payload.size());
        taken += payload.size();
    }
    flush();
    return taken;
}

bool RawPort::flush() {
    Parts& port = *parts_;
    if (!port.unsent.empty()) {
        port.unsent = port.unsent.subspan(port.device.transmit(0, port.unsent));
    }
    return port.unsent.empty();
}

std::size_t RawPort::receive(MutableBytes into) {
    Parts& port = *parts_;
    if (port.received.empty()) {
        port.received = Packets(port.received_storage);
        port.received = port.received.first(port.device.receive(0, port.received));
        for (rte_mbuf* packet : port.received) {
            const bool is_raw = packet->data_len >= sizeof port.header &&
                                load<EthernetHeader>(data_of(packet)).type == ether_type_raw;
            rte_pktmbuf_adj(packet, is_raw ? sizeof port.header : packet->data_len);
        }
    }
    std::size_t copied = 0;
    std::size_t spent = 0;
    for (rte_mbuf* packet : port.received) {
        const std::size_t bytes = std::min<std::size_t>(packet->data_len, into.size() - copied);
        store(into.data() + copied, frame_of(packet).first(bytes));
        rte_pktmbuf_adj(packet, bytes);
        copied += bytes;
        if (packet->data_len != 0) {
            break;
        }
        ++spent;
    }
    free_packets(port.received.first(spent));
    port.received = port.received.subspan(spent);
    return copied;
}

} // namespace trunkline::nic::dpdk
