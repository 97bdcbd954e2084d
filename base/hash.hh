#pragma once

#include "base/bytes.hh"

// Gateways compare these hashes with each other's, so a change is one of the link protocol.
namespace trunkline {

inline std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
    const auto product = static_cast<unsigned __int128>(hash ^ word) * 0x9e3779b97f4a7c15U;
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

/// Names and values are short, and for those this takes a few loads where std::hash takes a call
/// and a loop over bytes.
inline std::uint64_t hash_of(std::string_view text, std::uint64_t seed = 0) {
    const std::byte* bytes = bytes_of(text).data();
    const std::size_t size = text.size();
    std::uint64_t hash = mix(seed, size);
    if (size >= 8) {
        for (std::size_t offset = 0; offset + 8 < size; offset += 8) {
            hash = mix(hash, load<std::uint64_t>(bytes + offset));
        }
        return mix(hash, load<std::uint64_t>(bytes + size - 8));
    }
    if (size >= 4) {
        return mix(hash, std::uint64_t{load<std::uint32_t>(bytes)} << 32U |
                             load<std::uint32_t>(bytes + size - 4));
    }
    if (size == 0) {
        return hash;
    }
    return mix(hash, std::to_integer<std::uint64_t>(bytes[0]) << 16U |
                         std::to_integer<std::uint64_t>(bytes[size / 2]) << 8U |
                         std::to_integer<std::uint64_t>(bytes[size - 1]));
}

} // namespace trunkline
