#include "nic/dpdk/raw_port.hh"

#include "nic/dpdk/device.hh"
#include "nic/dpdk/headers.hh"

namespace trunkline::nic::dpdk {

struct RawPort::Parts {
    Parts(const Settings& settings, const LogFunction& log)
        : eal(Device::start_dpdk({&settings, 1}, 1, 2 * burst_packets, log)),
          device(*eal, settings, 1, 2 * burst_packets), mtu(settings.mtu),
          header{broadcast_mac, device.traits().mac, ether_type_experimental} {}

    const std::unique_ptr<Eal> eal;
    Device device;
    const std::size_t mtu;
    const EthernetHeader header;
    Burst unsent_storage{};
    Packets unsent; // Filled, but the device had no room.
};

RawPort::RawPort(const Settings& settings, const LogFunction& log)
    : parts_(std::make_unique<Parts>(settings, log)) {}

RawPort::~RawPort() = default;

bool RawPort::is_up() const {
    parts_->device.refresh();
    return parts_->device.link().is_up();
}

void RawPort::send(std::size_t count, const std::function<std::size_t(MutableBytes)>& fill) {
    Parts& port = *parts_;
    const Packets packets = Packets(port.unsent_storage).first(std::min(count, burst_packets));
    if (!flush() || packets.empty() ||
        rte_pktmbuf_alloc_bulk(port.device.pool().get(), packets.data(), packets.size()) != 0) {
        return;
    }
    for (rte_mbuf* packet : packets) {
        set_size(packet,
                 sizeof port.header + fill({store(data_of(packet), port.header), port.mtu}));
    }
    port.unsent = packets;
    flush();
}

bool RawPort::flush() {
    Parts& port = *parts_;
    if (!port.unsent.empty()) {
        port.unsent = port.unsent.subspan(port.device.use(0, [&](std::uint16_t port_id) {
            return rte_eth_tx_burst(port_id, 0, port.unsent.data(), port.unsent.size());
        }));
    }
    return port.unsent.empty();
}

void RawPort::receive(std::size_t count, const std::function<void(Bytes)>& take) {
    Burst burst;
    Packets packets = Packets(burst).first(std::min(count, burst_packets));
    packets = packets.first(parts_->device.receive(0, packets));
    for (rte_mbuf* packet : packets) {
        if (packet->data_len >= sizeof(EthernetHeader) &&
            load<EthernetHeader>(data_of(packet)).type == ether_type_experimental) {
            take(frame_of(packet).subspan(sizeof(EthernetHeader)));
        }
    }
    free_packets(packets);
}

} // namespace trunkline::nic::dpdk
