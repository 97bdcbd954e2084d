#pragma once

#include "base/memory/own_lines.hh"
#include "nic/dpdk/build.hh"
#include "nic/dpdk/egress.hh"
#include "nic/dpdk/neighbours.hh"
#include "nic/dpdk/queue.hh"
#include "nic/reliable/connection.hh"

namespace trunkline::nic::dpdk {

/// Turns one worker's datagrams and replies into frames for its Egress, and finds their next hops.
class Sender {
public:
    /// Datagrams that may wait for their next hop, so that a new lane does not begin with a loss.
    static constexpr std::size_t waiting_packets_max = 128;
    static constexpr Duration arp_wait_max = std::chrono::seconds(1);

    /// `interface` is the worker's own, and its MAC address and offloads may change.
    Sender(const Interface& interface, const Device& device, Egress& egress, Counters& counters);

    /// Any thread may ask.
    std::size_t datagram_bytes_max() const {
        return device_.traits().mtu - ip_bytes_ - sizeof(UdpHeader);
    }

    /// Takes up to a burst of datagrams from `connection`, and returns how many. Nothing means
    /// that it could not be asked, for lack of room or of buffers.
    std::optional<std::size_t> take_burst(reliable::Connection& connection, std::uint16_t from_port,
                                          Time now);

    /// A buffer that holds `payload` behind room for its headers, or null if there is none.
    rte_mbuf* wrap(Bytes payload) const;

    /// Gives wrapped payloads to the egress, which has room for them and one more, and returns
    /// their bytes. Nothing means that the next hop is not known, and that it took none.
    std::optional<std::size_t> send_wrapped(Packets packets, std::uint16_t from_port,
                                            const UdpTarget& target, Time now);

    void announce();
    void answer(const Discovery& request);
    void answer(GroupQuery query);
    void answer(const EchoRequest& request);
    void learn(const Discovery& heard, Time now);

    /// Sends, asks again for, or gives up on the datagrams that wait for their next hop.
    void handle_timeout(Time now);
    Time next_deadline() const { return retry_at_; }

    void discard_waiting();

private:
    /// Where a series of datagrams goes. With no MAC yet, the template holds a blank.
    struct Route {
        Endpoint to;
        std::optional<IpAddress> next_hop;
        bool is_resolved;
        UdpTemplate headers;
    };

    struct Waiting {
        rte_mbuf* packet;
        IpAddress next_hop;
        Time expiry;
    };

    Route route_to(const Endpoint& to, std::uint16_t from_port, Payload payload, Time now);
    std::optional<Mac> resolve(const IpAddress& ip, Time now);
    void send_datagram(rte_mbuf* packet, std::size_t payload_bytes, const Route& route, Time now);
    bool release(const Waiting& waiting, Time now);
    void drop(rte_mbuf* packet, Drop reason);

    template <typename Build>
    void send_frame(Build build);

    const Interface& interface_;
    const Device& device_;
    const std::size_t link_bytes_;
    const std::size_t ip_bytes_;
    const std::size_t header_bytes_;
    const std::size_t payload_room_; // What a buffer has behind the headers.
    rte_mempool* const pool_;
    Egress& egress_;
    Counters& counters_;
    Neighbours neighbours_;
    OwnLinesVector<Waiting> waiting_; // Never grows past what is reserved.
    Time retry_at_ = never;
};

} // namespace trunkline::nic::dpdk
