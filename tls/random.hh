#pragma once

#include <cstdint>

namespace trunkline::tls {

/// From the cryptographic generator, so fit for ids that must not be guessed. It may take a lock.
std::uint64_t random_u64();

} // namespace trunkline::tls
