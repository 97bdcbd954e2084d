#pragma once

#include "base/time.hh"
#include "nic/datagram.hh"
#include "nic/dpdk/counters.hh"
#include "nic/dpdk/interface.hh"
#include "nic/reliable/sealing.hh"

#include <memory>
#include <optional>

namespace trunkline::nic::dpdk {

/// A lane's reliable stream of sealed packets.
class LaneStream : public Stream {
public:
    /// How often the sending key has changed. Any thread may ask this, but not the others.
    virtual const Counter& key_updates() const = 0;
    /// Packets have passed both ways.
    virtual bool is_established() const = 0;
    /// The path's MTU, as UDP payload.
    virtual std::size_t datagram_bytes() const = 0;
    virtual Duration min_rtt() const = 0;
};

/// The ports from here up are for the lanes that this end dials.
inline constexpr unsigned dial_port_first = 49152;

struct UdpTarget {
    Endpoint to; // Of the port's family.
    std::uint16_t from_port = 0;
    std::optional<Mac> next_hop; // For a receiver that does not answer ARP.
};

/// One worker's share of the port, whether or not the device has a hardware queue for it.
///
/// Each turn of the worker's loop calls receive(), runs the users of the streams that woke, and
/// calls transmit(). Between turns it may sleep as next_deadline() and needs_polling() allow.
class Queue {
public:
    /// On the worker, before and after its loop. Leaving closes the streams that are still open.
    virtual void enter_thread() = 0;
    virtual void leave_thread() = 0;

    /// Takes a few bursts and hand-offs, runs due timers, wakes streams. Returns the work done.
    virtual std::size_t receive(Time now) = 0;

    /// Sends a few bursts, from each lane in turn. Returns the work done.
    virtual std::size_t transmit(Time now) = 0;

    /// The worker sleeps until this at most. It may lie in the past.
    virtual Time next_deadline() const = 0;

    /// Whether the worker must also take a turn every few milliseconds, with or without lanes: it
    /// has a hardware queue, which gives no interrupt, or waits for room in a queue. Otherwise
    /// `wake_worker` tells it of all that arrives.
    virtual bool needs_polling() const = 0;

    /// Called off the worker; only reserves memory. `local_id` comes from Port::new_lane_id() for
    /// this worker, and only the dialling end knows `remote`. Stream::start() joins the queue.
    virtual std::unique_ptr<LaneStream> make_stream(std::uint64_t local_id, std::uint64_t remote_id,
                                                    std::optional<Endpoint> remote,
                                                    const reliable::Keying& keying) = 0;

    /// Called before the workers start, at most Settings::udp_senders times in all.
    virtual std::unique_ptr<DatagramSender> make_sender(const UdpTarget& target) = 0;

    /// Any thread.
    virtual const Counters& counters() const = 0;

protected:
    ~Queue() = default;
};

} // namespace trunkline::nic::dpdk
