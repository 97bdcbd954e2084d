#pragma once

#include "nic/reliable/sealing.hh"

#include <utility>
#include <vector>

namespace trunkline::nic::reliable {

/// Both ends of a lane give the same number.
inline Keying test_keying(std::uint64_t lane, bool is_dialler,
                          std::uint64_t packets_per_key = Keying().packets_per_key) {
    const auto secret = [&](bool is_diallers) {
        return cipher::Secret(object_bytes(std::array<std::uint64_t, 4>{lane, is_diallers}));
    };
    return {secret(is_dialler), secret(!is_dialler), packets_per_key};
}

inline cipher::TrafficKey key_in_epoch(const cipher::Secret& secret, std::uint64_t epoch) {
    cipher::TrafficKey key(packet_suite, secret);
    for (std::uint64_t i = 0; i < epoch; ++i) {
        key.succeed(key);
    }
    return key;
}

/// As a peer would that has the key, and keeps no rule.
inline std::vector<std::byte> sealed_under(cipher::TrafficKey key, const PacketHeader& header,
                                           Bytes body) {
    std::vector<std::byte> packet(overhead_of(header.type()) + body.size());
    const cipher::Piece piece{body, store(packet.data(), header.bytes())};
    key.seal(header.serial, header.bytes(), {&piece, 1}, piece.to + body.size());
    return packet;
}

/// Watches one end's packets. A nonce is made of the type and the number, so it cannot repeat while
/// the numbers of each series rise.
class NonceWatch {
public:
    bool is_new(Bytes datagram) {
        const auto header = load<PacketHeader>(datagram.data());
        std::uint64_t& end = ends_.at(is_acknowledged(header.type()) ? 0 : 1);
        return std::exchange(end, header.number() + 1) <= header.number();
    }

private:
    std::array<std::uint64_t, 2> ends_{};
};

} // namespace trunkline::nic::reliable
