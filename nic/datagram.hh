#pragma once

// UDP as one worker sees it, on io_uring or on DPDK. Both ends are made off the worker, and must
// be kept until it has stopped.

#include "base/address.hh"
#include "base/counter.hh"
#include "nic/stream.hh"

namespace trunkline::nic {

/// What fits a UDP header's length field.
inline constexpr std::size_t udp_payload_bytes_max = 65535 - 8;

class DatagramSink {
public:
    /// It is called from inside the driver's poll, and the payload lasts only for the call.
    virtual void on_datagram(const Endpoint& from, Bytes payload) = 0;

protected:
    ~DatagramSink() = default;
};

class DatagramReceiver {
public:
    virtual ~DatagramReceiver() = default;

    /// Returns why not, or nothing.
    virtual std::string_view start(DatagramSink& sink) = 0;

    /// How many were lost on their way to the sink since the last call, other than those that a
    /// port counts. It may cost a system call.
    virtual std::uint64_t take_overflows() = 0;
};

enum class SendDrop : std::uint8_t {
    too_large,    // For UDP, or for the MTU of a DPDK port, which never fragments.
    no_route,     // The kernel has none.
    no_neighbour, // The next hop has not answered a DPDK port's ARP.
    link_down,
    send_failed, // Any other refusal by the kernel, such as its firewall's.
    count
};

inline std::string_view name_of(SendDrop drop) {
    static constexpr auto names = std::to_array<std::string_view>(
        {"too_large", "no_route", "no_neighbour", "link_down", "send_failed"});
    static_assert(names.size() == CounterSet<SendDrop>::size);
    return names[static_cast<std::size_t>(drop)];
}

/// Sends to one address, in order. Each datagram that it takes is counted once, as sent or dropped.
class DatagramSender {
public:
    struct Counters {
        Counter datagrams;
        Counter bytes; // Of payloads.
        CounterSet<SendDrop> drops;
    };

    virtual ~DatagramSender() = default;

    virtual void start(Waker& waker) = 0;

    /// Copies the payload. False if there is no room, and then the waker is told when there is.
    virtual bool send(Bytes payload) = 0;

    /// After the last send() of a turn.
    virtual void flush() = 0;

    /// What its datagrams carry as their source. Any thread may ask.
    virtual Endpoint source() const = 0;

    Counters counters;
};

} // namespace trunkline::nic
