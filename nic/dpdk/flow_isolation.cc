#include "nic/dpdk/flow_isolation.hh"

#include "nic/dpdk/headers.hh"

#include <rte_flow.h>

#include <netinet/in.h>
#include <netpacket/packet.h>

#include <numeric>

namespace trunkline::nic::dpdk {

int FlowIsolation::begin() {
    on_same_vlan_ = settings_.vlan != 0 ? interface_.vlan(settings_.vlan) : interface_;
    if (on_same_vlan_ && settings_.ip.is_ipv4()) {
        arp_socket_ = Descriptor(::socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
        const sockaddr_ll address{.sll_family = AF_PACKET,
                                  .sll_protocol = htons(ether_type_arp),
                                  .sll_ifindex = static_cast<int>(on_same_vlan_->index())};
        if (!arp_socket_ || ::bind(arp_socket_.get(), reinterpret_cast<const sockaddr*>(&address),
                                   sizeof address) != 0) {
            return -errno;
        }
    }
    rte_flow_error error{};
    return rte_flow_isolate(port_id_, 1, &error);
}

rte_mbuf* FlowIsolation::take_arp(const BufferPool& pool) const {
    std::array<std::byte, RTE_ETHER_MIN_LEN> frame{};
    sockaddr_ll from{};
    socklen_t from_bytes = sizeof from;
    const ssize_t size = ::recvfrom(arp_socket_.get(), frame.data(), frame.size(), 0,
                                    reinterpret_cast<sockaddr*>(&from), &from_bytes);
    // The socket also hears other VLANs, without their tags.
    const bool is_ours = size > 0 && from.sll_pkttype != PACKET_OTHERHOST &&
                         static_cast<unsigned>(from.sll_ifindex) == on_same_vlan_->index();
    rte_mbuf* const packet = is_ours ? rte_pktmbuf_alloc(pool.get()) : nullptr;
    if (packet != nullptr) {
        store(data_of(packet), frame);
        set_size(packet, static_cast<std::size_t>(size));
        packet->ol_flags = RTE_MBUF_F_RX_VLAN_STRIPPED;
        packet->vlan_tci = settings_.vlan;
    }
    return packet;
}

/// Without an address, it claims the VLAN's ARP frames.
int FlowIsolation::claim(const std::optional<IpAddress>& to, const rte_flow_action& action) const {
    const std::uint16_t vlan = settings_.vlan;
    const IpAddress ip = to.value_or(IpAddress{});
    // The items start with the protocols' own headers.
    rte_flow_item_vlan tag{};
    rte_flow_item_vlan tag_mask{};
    tag.hdr.vlan_tci = rte_cpu_to_be_16(vlan);
    tag_mask.hdr.vlan_tci = rte_cpu_to_be_16(vlan_id_mask);
    tag.hdr.eth_proto = rte_cpu_to_be_16(to ? 0 : ether_type_arp);
    tag_mask.hdr.eth_proto = to ? 0 : UINT16_MAX;
    rte_flow_item_ipv4 ipv4{};
    rte_flow_item_ipv4 ipv4_mask{};
    ipv4.hdr.dst_addr = rte_cpu_to_be_32(ip.to_ipv4());
    ipv4_mask.hdr.dst_addr = UINT32_MAX;
    rte_flow_item_ipv6 ipv6{};
    rte_flow_item_ipv6 ipv6_mask{};
    std::memcpy(&ipv6.hdr.dst_addr, &ip, sizeof ip);
    std::memset(&ipv6_mask.hdr.dst_addr, 0xff, sizeof ip);

    const auto pattern = std::to_array<rte_flow_item>(
        {{RTE_FLOW_ITEM_TYPE_ETH},
         vlan != 0 ? rte_flow_item{RTE_FLOW_ITEM_TYPE_VLAN, &tag, nullptr, &tag_mask}
                   : rte_flow_item{RTE_FLOW_ITEM_TYPE_VOID},
         !to            ? rte_flow_item{RTE_FLOW_ITEM_TYPE_VOID}
         : ip.is_ipv4() ? rte_flow_item{RTE_FLOW_ITEM_TYPE_IPV4, &ipv4, nullptr, &ipv4_mask}
                        : rte_flow_item{RTE_FLOW_ITEM_TYPE_IPV6, &ipv6, nullptr, &ipv6_mask},
         {RTE_FLOW_ITEM_TYPE_END}});
    const std::array actions{action, rte_flow_action{RTE_FLOW_ACTION_TYPE_END}};
    rte_flow_attr attributes{};
    attributes.ingress = 1;
    rte_flow_error error{};
    return rte_flow_create(port_id_, &attributes, pattern.data(), actions.data(), &error) != nullptr
               ? 0
               : -rte_errno;
}

int FlowIsolation::claim_own_packets(const DevicePlan& plan) const {
    std::vector<std::uint16_t> queues(plan.queues);
    std::iota(queues.begin(), queues.end(), 0);
    const rte_flow_action_rss spread{.types = plan.configuration.rx_adv_conf.rss_conf.rss_hf,
                                     .queue_num = plan.queues,
                                     .queue = queues.data()};
    const rte_flow_action_queue first{};
    const rte_flow_action to_first{RTE_FLOW_ACTION_TYPE_QUEUE, &first};

    const rte_flow_action to_any =
        spread.types != 0 ? rte_flow_action{RTE_FLOW_ACTION_TYPE_RSS, &spread} : to_first;

    rte_flow_error error{};
    rte_flow_flush(port_id_, &error); // Some drivers keep rules through a stop.
    if (const int result = claim(settings_.ip, to_any); result != 0) {
        return result;
    }
    if (!settings_.ip.is_ipv4()) {
        return claim(solicited_node_group(settings_.ip), to_first);
    }
    return on_same_vlan_ ? 0 : claim(std::nullopt, to_first);
}

} // namespace trunkline::nic::dpdk
