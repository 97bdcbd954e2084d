#pragma once

#include <cstdint>

namespace trunkline::nic::reliable {

/// How often this program has called operator new.
std::uint64_t allocation_count();

} // namespace trunkline::nic::reliable
