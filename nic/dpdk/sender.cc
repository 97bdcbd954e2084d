#include "nic/dpdk/sender.hh"

namespace trunkline::nic::dpdk {
namespace {

constexpr std::uint64_t checksum_flags =
    RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_UDP_CKSUM;

} // namespace

Sender::Sender(const Interface& interface, const Device& device, Egress& egress, Counters& counters)
    : interface_(interface), device_(device), link_bytes_(link_header_bytes(interface)),
      ip_bytes_(ip_header_bytes(interface)), header_bytes_(UdpTemplate::header_bytes(interface)),
      payload_room_(rte_pktmbuf_data_room_size(device.pool().get()) - RTE_PKTMBUF_HEADROOM -
                    header_bytes_),
      pool_(device.pool().get()), egress_(egress), counters_(counters) {
    waiting_.reserve(waiting_packets_max);
}

std::optional<std::size_t> Sender::take_burst(reliable::Connection& connection,
                                              std::uint16_t from_port, Time now) {
    // Buffers are taken raw and set up only when used: most turns of a receiver send one packet.
    // Each datagram may bring a request for its next hop, hence twice the room.
    Burst burst;
    void** const buffers = reinterpret_cast<void**>(burst.data());
    if (egress_.room() < 2 * burst.size() ||
        rte_mempool_get_bulk(pool_, buffers, burst.size()) != 0) {
        return std::nullopt;
    }
    std::optional<Route> route;
    std::size_t used = 0;
    for (; used < burst.size(); ++used) {
        rte_mbuf* const packet = burst[used];
        rte_pktmbuf_reset_headroom(packet);
        const auto datagram =
            connection.poll_transmit(now, {data_of(packet) + header_bytes_, payload_room_});
        if (!datagram) {
            break;
        }
        if (!route || route->to != datagram->to) {
            route = route_to(datagram->to, from_port, Payload::sealed, now);
        }
        send_datagram(packet, datagram->bytes, *route, now);
    }
    rte_mempool_put_bulk(pool_, buffers + used, burst.size() - used);
    return used;
}

rte_mbuf* Sender::wrap(Bytes payload) const {
    rte_mbuf* const packet = rte_pktmbuf_alloc(pool_);
    if (packet != nullptr) {
        store(data_of(packet) + header_bytes_, payload);
        set_size(packet, header_bytes_ + payload.size());
    }
    return packet;
}

std::optional<std::size_t> Sender::send_wrapped(Packets packets, std::uint16_t from_port,
                                                const UdpTarget& target, Time now) {
    const Route route =
        target.next_hop
            ? Route{target.to, {}, true, {interface_, *target.next_hop, from_port, target.to}}
            : route_to(target.to, from_port, Payload::plain, now);
    if (!route.is_resolved) {
        return std::nullopt;
    }
    std::size_t bytes = 0;
    for (rte_mbuf* packet : packets) {
        const std::size_t payload_bytes = packet->data_len - header_bytes_;
        bytes += payload_bytes;
        send_datagram(packet, payload_bytes, route, now);
    }
    return bytes;
}

void Sender::announce() {
    if (!interface_.ip.is_ipv4()) {
        answer(GroupQuery{});
    }
    send_frame([&](std::byte* to) { return build_announcement(interface_, to); });
}

void Sender::answer(const Discovery& request) {
    send_frame([&](std::byte* to) { return build_reply(interface_, request, to); });
}

void Sender::answer(GroupQuery /*query*/) {
    send_frame([&](std::byte* to) { return build_group_report(interface_, to); });
}

void Sender::answer(const EchoRequest& request) {
    if (ip_bytes_ + sizeof(IcmpHeader) + request.body.size() > device_.traits().mtu) {
        counters_.drops[Drop::fragment].add();
        return;
    }
    send_frame([&](std::byte* to) { return build_echo_reply(interface_, request, to); });
}

void Sender::learn(const Discovery& heard, Time now) {
    neighbours_.learn(heard, now);
    handle_timeout(now);
}

void Sender::handle_timeout(Time now) {
    std::erase_if(waiting_, [&](const Waiting& waiting) { return release(waiting, now); });
    retry_at_ = waiting_.empty() ? never : now + Neighbours::ask_interval;
}

void Sender::discard_waiting() {
    for (const Waiting& waiting : waiting_) {
        drop(waiting.packet, Drop::no_neighbour);
    }
    waiting_.clear();
    retry_at_ = never;
}

Sender::Route Sender::route_to(const Endpoint& to, std::uint16_t from_port, Payload payload,
                               Time now) {
    const auto next_hop = interface_.next_hop(to.ip);
    const auto mac = next_hop ? resolve(*next_hop, now) : std::nullopt;
    return {
        to, next_hop, mac.has_value(), {interface_, mac.value_or(Mac{}), from_port, to, payload}};
}

std::optional<Mac> Sender::resolve(const IpAddress& ip, Time now) {
    const Neighbours::Answer answer = neighbours_.resolve(ip, now);
    if (answer.should_ask) {
        send_frame([&](std::byte* to) { return build_request(interface_, ip, to); });
    }
    return answer.mac;
}

void Sender::send_datagram(rte_mbuf* packet, std::size_t payload_bytes, const Route& route,
                           Time now) {
    route.headers.stamp(data_of(packet), payload_bytes);
    set_size(packet, header_bytes_ + payload_bytes);
    packet->ol_flags = interface_.offloads_checksums ? checksum_flags : 0;
    packet->packet_type = 0;
    packet->tx_offload = rte_mbuf_tx_offload(link_bytes_, ip_bytes_, 0, 0, 0, 0, 0);

    if (route.is_resolved) [[likely]] {
        egress_.add(packet);
    } else if (!route.next_hop) {
        drop(packet, Drop::no_route);
    } else if (waiting_.size() == waiting_packets_max) {
        drop(packet, Drop::no_neighbour);
    } else {
        waiting_.push_back({packet, *route.next_hop, now + arp_wait_max});
        retry_at_ = std::min(retry_at_, now + Neighbours::ask_interval);
    }
}

/// Returns whether the packet's wait is over.
bool Sender::release(const Waiting& waiting, Time now) {
    if (const auto mac = resolve(waiting.next_hop, now); mac && egress_.room() != 0) {
        store(data_of(waiting.packet) + offsetof(EthernetHeader, to), *mac);
        egress_.add(waiting.packet);
        return true;
    }
    if (now >= waiting.expiry) {
        drop(waiting.packet, Drop::no_neighbour);
        return true;
    }
    return false;
}

void Sender::drop(rte_mbuf* packet, Drop reason) {
    counters_.drops[reason].add();
    rte_pktmbuf_free(packet);
}

template <typename Build>
void Sender::send_frame(Build build) {
    rte_mbuf* const packet = egress_.room() != 0 ? rte_pktmbuf_alloc(pool_) : nullptr;
    if (packet == nullptr) {
        counters_.drops[Drop::transmit_full].add();
        return;
    }
    set_size(packet, build(data_of(packet)));
    egress_.add(packet);
}

} // namespace trunkline::nic::dpdk
