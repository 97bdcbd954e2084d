#pragma once

#include <optional>
#include <vector>

namespace trunkline::nic::dpdk {

/// How many rings, of both directions, lie in each memif region that this process has open.
/// Nothing if it is out of descriptors, and so cannot look.
std::optional<std::vector<unsigned>> rings_in_memif_regions();

} // namespace trunkline::nic::dpdk
