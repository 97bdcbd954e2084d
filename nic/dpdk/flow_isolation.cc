#include "nic/dpdk/flow_isolation.hh"

#include "nic/dpdk/headers.hh"

#include <rte_flow.h>

#include <numeric>

namespace trunkline::nic::dpdk {
namespace {

int claim_packets_to(const IpAddress& ip, std::uint16_t port_id, std::uint16_t vlan,
                     const rte_flow_action& action) {
    // The items start with the protocols' own headers.
    rte_flow_item_vlan tag{};
    rte_flow_item_vlan tag_mask{};
    tag.hdr.vlan_tci = rte_cpu_to_be_16(vlan);
    tag_mask.hdr.vlan_tci = rte_cpu_to_be_16(vlan_id_mask);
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
         ip.is_ipv4() ? rte_flow_item{RTE_FLOW_ITEM_TYPE_IPV4, &ipv4, nullptr, &ipv4_mask}
                      : rte_flow_item{RTE_FLOW_ITEM_TYPE_IPV6, &ipv6, nullptr, &ipv6_mask},
         {RTE_FLOW_ITEM_TYPE_END}});
    const std::array actions{action, rte_flow_action{RTE_FLOW_ACTION_TYPE_END}};
    rte_flow_attr attributes{};
    attributes.ingress = 1;
    rte_flow_error error{};
    return rte_flow_create(port_id, &attributes, pattern.data(), actions.data(), &error) != nullptr
               ? 0
               : -rte_errno;
}

} // namespace

int isolate(std::uint16_t port_id) {
    rte_flow_error error{};
    return rte_flow_isolate(port_id, 1, &error);
}

int claim_own_packets(std::uint16_t port_id, const Settings& settings, const DevicePlan& plan) {
    std::vector<std::uint16_t> queues(plan.queues);
    std::iota(queues.begin(), queues.end(), 0);
    const rte_flow_action_rss spread{.types = plan.configuration.rx_adv_conf.rss_conf.rss_hf,
                                     .queue_num = plan.queues,
                                     .queue = queues.data()};
    const rte_flow_action_queue first{};
    const rte_flow_action to_first{RTE_FLOW_ACTION_TYPE_QUEUE, &first};

    rte_flow_error error{};
    rte_flow_flush(port_id, &error); // Some drivers keep rules through a stop.
    int result = claim_packets_to(
        settings.ip, port_id, settings.vlan,
        spread.types != 0 ? rte_flow_action{RTE_FLOW_ACTION_TYPE_RSS, &spread} : to_first);
    if (result == 0 && !settings.ip.is_ipv4()) {
        result =
            claim_packets_to(solicited_node_group(settings.ip), port_id, settings.vlan, to_first);
    }
    return result;
}

} // namespace trunkline::nic::dpdk
