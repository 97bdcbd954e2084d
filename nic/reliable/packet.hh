#pragma once

#include "wire/bytes.hh"

#include <optional>

namespace trunkline::nic::reliable {

/// The receiver's lane id of a UDP payload, or nothing if it is too short.
inline std::optional<std::uint64_t> lane_id_of(Bytes datagram) {
    if (datagram.size() < sizeof(std::uint64_t)) {
        return std::nullopt;
    }
    return load<std::uint64_t>(datagram.data());
}

} // namespace trunkline::nic::reliable
