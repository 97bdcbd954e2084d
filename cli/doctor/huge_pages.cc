#include "cli/doctor/huge_pages.hh"

#include "cli/doctor/port_needs.hh"

#include <set>

namespace trunkline::checkup {
namespace {

PageDemand demand_on(const Facts& facts, std::optional<unsigned> node) {
    PageDemand demand{node, facts.dpdk_memory_bytes};
    for (const HugePages& pool : facts.machine.huge_pages) {
        if (!node || !pool.node || pool.node == node) {
            demand.total_bytes += pool.total * pool.page_bytes;
            demand.free_bytes += pool.free * pool.page_bytes;
            // Arm's smallest, of 64 KiB, is of no use to DPDK.
            if (pool.page_bytes >= 2 * mib &&
                (demand.pool == nullptr || pool.page_bytes < demand.pool->page_bytes)) {
                demand.pool = &pool;
            }
        }
    }
    return demand;
}

} // namespace

bool uses_huge_pages(const Facts& facts) {
    const auto is_nic = [](const Port& port) { return port.device.is_nic(); };
    return !facts.ports.empty() &&
           facts.config.dpdk_huge_pages.value_or(std::ranges::any_of(facts.ports, is_nic));
}

Commands PageDemand::reserve(std::size_t counted_bytes) const {
    const std::size_t more_bytes = needed_bytes - std::min(counted_bytes, needed_bytes);
    return reserve_huge_pages(*pool,
                              pool->total + (more_bytes + pool->page_bytes - 1) / pool->page_bytes);
}

std::vector<PageDemand> page_demands(const Facts& facts) {
    std::set<std::optional<unsigned>> nodes;
    for (const Port& port : facts.ports) {
        nodes.insert(port.nic ? port.node : std::nullopt);
    }
    if (nodes.size() > 1) { // What may be anywhere fits where the rest is.
        nodes.erase(std::nullopt);
    }
    std::vector<PageDemand> demands;
    for (const std::optional<unsigned> node : nodes) {
        if (uses_huge_pages(facts)) {
            demands.push_back(demand_on(facts, node));
        }
    }
    return demands;
}

} // namespace trunkline::checkup
