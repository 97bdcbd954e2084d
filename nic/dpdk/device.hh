#pragma once

#include "base/counter.hh"
#include "nic/dpdk/buffer_pool.hh"
#include "nic/dpdk/device_plan.hh"
#include "nic/dpdk/eal.hh"

namespace trunkline::nic::dpdk {

/// A started Ethernet device with its buffers. It knows nothing of what the frames hold.
class Device {
public:
    /// Each pool gets `buffers_per_worker` beyond what the device's rings take.
    static std::size_t memory_bytes(std::span<const Settings> ports, unsigned workers,
                                    std::size_t buffers_per_worker);

    /// Both throw std::runtime_error, naming the remedy.
    static std::unique_ptr<Eal> start_dpdk(std::span<const Settings> ports, unsigned workers,
                                           std::size_t buffers_per_worker, const LogFunction& log);
    Device(const Eal& eal, const Settings& settings, unsigned workers,
           std::size_t buffers_per_worker);
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;
    ~Device();

    /// Each queue belongs to one thread. Both return how many packets moved.
    std::size_t receive(unsigned queue, Packets into) {
        return gate_.pass(
            queue, [&] { return rte_eth_rx_burst(port_id_, queue, into.data(), into.size()); });
    }
    std::size_t transmit(unsigned queue, Packets packets) {
        return gate_.pass(queue, [&] {
            return rte_eth_tx_burst(port_id_, queue, packets.data(), packets.size());
        });
    }

    /// Asks the driver for the link's state and its drops. It may block, so it is not for workers.
    void refresh();

    const DeviceName& name() const { return name_; }
    std::string_view driver() const { return info_.driver_name; }
    const Mac& mac() const { return mac_; }
    unsigned queues() const { return plan_.queues; }
    Offloads offloads() const { return plan_.offloads; }
    const BufferPool& pool() const { return pool_; }
    const LinkState& link() const { return link_; }
    std::uint64_t packets_missed() const { return packets_missed_.get(); }

private:
    int set_up_queues();
    bool set_up_when_free();
    void start(std::uint16_t vlan);
    void check(int result, std::string_view step) const;

    const Eal& eal_;
    const DeviceName name_;
    std::uint16_t port_id_;
    const rte_eth_dev_info info_;
    const DevicePlan plan_;
    const BufferPool pool_;
    Mac mac_{};
    Gate gate_;
    LinkState link_;
    Counter packets_missed_;
};

} // namespace trunkline::nic::dpdk
