#pragma once

#include "cli/doctor/facts.hh"
#include "cli/doctor/finding.hh"

namespace trunkline::checkup {

bool uses_huge_pages(const Facts& facts);

/// What DPDK may take on one NUMA node, and what is there.
struct PageDemand {
    std::optional<unsigned> node; // Empty if any will do.
    std::size_t needed_bytes = 0;
    std::size_t total_bytes = 0;
    std::size_t free_bytes = 0;
    const HugePages* pool = nullptr; // The one to add to. Null if the kernel offers none.

    /// Adds whatever `counted_bytes` fall short by.
    Commands reserve(std::size_t counted_bytes) const;
};

/// None if DPDK does not use huge pages.
std::vector<PageDemand> page_demands(const Facts& facts);

} // namespace trunkline::checkup
