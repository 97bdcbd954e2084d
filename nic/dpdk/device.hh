#pragma once

#include "base/counter.hh"
#include "nic/dpdk/buffer_pool.hh"
#include "nic/dpdk/device_plan.hh"
#include "nic/dpdk/eal.hh"
#include "nic/dpdk/events.hh"
#include "nic/dpdk/flow_isolation.hh"

namespace trunkline::nic::dpdk {

/// An Ethernet device with its buffers. It knows nothing of what the frames hold.
///
/// Workers reach it through a gate, so one other thread may stop it, release it and open it again
/// while they run. That thread calls reopen(), start(), proven_queues() and admit(), in that order.
class Device {
public:
    /// These can change when the device returns. Workers read them when the link comes up.
    struct alignas(8) Traits {
        Mac mac{};
        std::uint16_t mtu : 15 = 0;
        std::uint16_t offloads_checksums : 1 = 0;
    };

    /// Each pool gets `buffers_per_worker` beyond what the device's rings take.
    static std::size_t memory_bytes(std::span<const Settings> ports, unsigned workers,
                                    std::size_t buffers_per_worker);

    /// Both throw std::runtime_error, naming the remedy. A virtual device then runs. A NIC has been
    /// tried and stopped again, or is not in the host.
    static std::unique_ptr<Eal> start_dpdk(std::span<const Settings> ports, unsigned workers,
                                           std::size_t buffers_per_worker, const LogFunction& log);
    Device(const Eal& eal, const Settings& settings, unsigned workers,
           std::size_t buffers_per_worker);
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;
    ~Device();

    // For workers. Each queue belongs to one.

    /// Returns what `burst(port_id)` does, or 0 while the queue may not be used.
    template <typename Burst>
    std::size_t use(unsigned queue, Burst burst) {
        return gate_.pass(queue, [&] { return burst(port_id_); });
    }
    std::size_t receive(unsigned queue, Packets into) {
        return use(queue, [&](std::uint16_t port_id) {
            return rte_eth_rx_burst(port_id, queue, into.data(), into.size());
        });
    }

    // For any thread.

    const DeviceName& name() const { return name_; }
    std::string_view driver() const { return driver_.load(); }
    Traits traits() const { return traits_.load(); }
    /// The most that it will ever have, and those that workers may send on.
    unsigned queues_max() const { return queues_max_; }
    unsigned queues() const { return queues_.load(std::memory_order_relaxed); }
    const BufferPool& pool() const { return pool_; }
    const LinkState& link() const { return link_; }
    std::uint64_t packets_missed() const { return packets_missed_.get(); }

    // For the thread that tends it. They may block, and the first two throw std::runtime_error.

    void reopen();
    /// With the most queues that the driver takes.
    void start();
    /// How many of the first `queues` send, counting from the first. It keeps the workers off.
    unsigned proven_queues(unsigned queues);
    /// Lets the workers read every queue and send on that many, and lets the link come up.
    void admit(unsigned sending_queues);
    void stop();
    /// Gives the device back to the kernel. Buffers that its driver held may be lost.
    void release();

    /// Asks the driver for the link's state and its drops.
    void refresh();
    /// A removal also counts if only the host's list of devices shows it.
    Event take_event();
    void note_missed(std::uint64_t packets);

    /// Whether the host has a device by this name, that can be opened or at least tried.
    bool is_present() const;
    bool is_open() const { return port_id_ != RTE_MAX_ETHPORTS; }
    bool is_started() const { return is_started_; }
    bool has_carrier() const { return has_carrier_; }
    unsigned started_queues() const { return plan_.queues; }
    std::size_t transmit_ring_packets() const { return transmit_ring_packets_; }
    const std::optional<FlowIsolation>& isolation() const { return isolation_; }

private:
    void probe();
    void share_with_kernel();
    int try_start(unsigned queues);
    int set_up_queues(unsigned queues);
    int admit_multicast();
    void start_xdp(unsigned attempts);
    void check(int result, std::string_view step) const;

    const Eal& eal_;
    const Settings settings_;
    const DeviceName name_;
    std::uint16_t port_id_;
    unsigned queues_max_;
    const BufferPool pool_;
    Gate gate_;
    LinkState link_;
    std::atomic<unsigned> queues_{1};
    std::atomic<Traits> traits_;
    std::atomic<const char*> driver_{"none"};
    Counter packets_missed_;

    // The tending thread's.
    DevicePlan plan_{};
    std::size_t transmit_ring_packets_ = 0;
    std::optional<KernelInterface> interface_;
    std::optional<FlowIsolation> isolation_;
    bool is_set_up_ = false;
    bool is_started_ = false;
    bool is_admitted_ = false;
    bool has_carrier_ = false;
    unsigned probes_ = 0;
    std::uint64_t missed_by_driver_ = 0;
    Descriptor group_membership_;
};

} // namespace trunkline::nic::dpdk
