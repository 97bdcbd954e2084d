#pragma once

#include "base/bytes.hh"

// The Internet checksum (RFC 1071). It does not depend on byte order, so words are summed as they
// lie in memory and the result is stored without swapping.
namespace trunkline::nic::dpdk {

/// The ones' complement sum of up to 64 KiB, not yet folded. Sums of parts that start at even
/// offsets may be added.
std::uint64_t sum_of(Bytes bytes);

inline std::uint16_t fold(std::uint64_t sum) {
    sum = (sum & 0xffff'ffff) + (sum >> 32);
    sum = (sum & 0xffff) + (sum >> 16);
    sum = (sum & 0xffff) + (sum >> 16);
    return static_cast<std::uint16_t>(sum + (sum >> 16));
}

/// What goes in a checksum field that was summed as zero. Over a valid packet it is zero.
inline std::uint16_t checksum_of(std::uint64_t sum) {
    return static_cast<std::uint16_t>(~fold(sum));
}

} // namespace trunkline::nic::dpdk
