#pragma once

#include "nic/dpdk/log.hh"
#include "nic/dpdk/queue.hh"
#include "nic/dpdk/settings.hh"

namespace trunkline::nic::dpdk {

class Eal;

/// The most that DPDK takes for one or more valid ports, in huge pages or not.
std::size_t memory_bytes(std::span<const Settings> ports, unsigned workers);

/// A DPDK Ethernet port that carries lanes and plain datagrams over UDP.
///
/// Make it on the main thread before the workers start, and destroy it after they have left their
/// queues. It starts threads of its own, which inherit the caller's CPU affinity and signal mask.
class Port {
public:
    /// DPDK starts once in a process's life, so it is told of all the ports at once. They close
    /// together too. Throws std::runtime_error, naming the remedy.
    static std::shared_ptr<const Eal> start_dpdk(std::span<const Settings> ports, unsigned workers,
                                                 const LogFunction& log);

    /// `wake_worker(i)` ends worker i's sleep, or prevents the one it is about to begin. It must be
    /// cheap, and safe on any worker. Throws likewise.
    Port(std::shared_ptr<const Eal> eal, const Settings& settings, unsigned workers,
         const LogFunction& log, std::function<void(unsigned)> wake_worker);
    ~Port();

    Queue& queue(unsigned worker);

    /// Before the workers start: datagrams to `udp_port` will go to `worker`, and to no lane.
    std::unique_ptr<DatagramReceiver> listen(std::uint16_t udp_port, unsigned worker);

    // The rest may be called on any thread.

    Endpoint address() const;
    std::string mac() const;
    bool is_up() const;
    std::string driver() const;
    /// The hardware queues that are in use.
    unsigned queues() const;
    /// Why the device is out of service, or nothing. The port takes it back when it can.
    std::string fault() const;

    /// Whether `ip` is on the port's subnet or behind its router.
    bool has_route_to(const IpAddress& ip) const;

    /// Packet buffers in the pool. An idle port that has fewer free than it had before leaks.
    std::size_t buffers_free() const;
    std::size_t buffers_total() const;

    /// Packets that the device dropped because its receive ring was full or had no buffer.
    std::uint64_t packets_missed() const;

    /// A random id with `id % workers == worker`, so that steering needs no table.
    std::uint64_t new_lane_id(unsigned worker);

private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

} // namespace trunkline::nic::dpdk
