#include "nic/reliable/sealing.hh"

#include <cstdlib>

namespace trunkline::nic::reliable {
namespace {

/// Early, so that a fault in key updates shows at once.
constexpr std::uint64_t packets_first_key = 16;

} // namespace

// Half of a key's life is left for the wait until the peer has confirmed it.
Sealer::Sealer(const cipher::Secret& secret, std::uint64_t packets_per_key, std::uint64_t lane_id)
    : key_(packet_suite, secret), lane_id_(lane_id),
      packets_per_key_(std::min(packets_per_key, packets_per_key_max / 2)),
      packets_wanted_(std::min(packets_per_key_, packets_first_key)) {}

std::size_t Sealer::seal_numbered(PacketType type, std::uint64_t number, std::uint64_t offset,
                                  Bytes body, std::byte* out) {
    if (number < numbered_end_ || !is_acknowledged(type)) [[unlikely]] {
        std::abort(); // Two packets with one nonce would give away the means to forge any.
    }
    numbered_end_ = number + 1;
    return seal(type, number, offset, body, out);
}

std::size_t Sealer::seal(PacketType type, std::uint64_t number, std::uint64_t offset, Bytes body,
                         std::byte* out) {
    if (packets_ >= packets_wanted_ && is_confirmed_) [[unlikely]] {
        key_.succeed(key_);
        epoch_.add();
        packets_ = 0;
        packets_wanted_ = packets_per_key_;
        is_confirmed_ = false;
    }
    ++packets_;
    const PacketHeader header{lane_id_, PacketHeader::serial_of(type, epoch_.get(), number),
                              offset};
    store(out, header); // Where there is no offset, the body or the tag covers it.
    const cipher::Piece piece{body, out + PacketHeader::bytes_of(type)};
    key_.seal(header.serial, header.bytes(), {&piece, 1}, piece.to + body.size());
    return overhead_of(type) + body.size();
}

Opener::Opener(const cipher::Secret& secret)
    : keys_{{{packet_suite, secret}, {packet_suite, secret}, {packet_suite, secret}}} {
    key_of(1).succeed(key_of(0));
}

std::optional<Drop> Opener::open(const SealedPacket& packet, std::byte* to) {
    const PacketHeader& header = packet.header;
    ReplayWindow& window = windows_[series_of(header)];
    if (!window.is_fresh(header.number())) {
        return Drop::duplicate;
    }
    // The tag covers the phase, so it does no harm to try an impossible one under the present key.
    const std::uint64_t ahead = (header.phase() - epoch_) % 4;
    const std::uint64_t epoch = ahead == 1                 ? epoch_ + 1
                                : ahead == 3 && epoch_ > 0 ? epoch_ - 1
                                                           : epoch_;
    const cipher::Piece piece{packet.body, to};
    if (!key_of(epoch).open(header.serial, header.bytes(), {&piece, 1},
                            packet.body.data() + packet.body.size())) {
        ++forgeries_;
        return Drop::bad_tag;
    }
    window.add(header.number());
    if (epoch > epoch_) [[unlikely]] {
        epoch_ = epoch;
        key_of(epoch + 1).succeed(key_of(epoch));
    }
    return std::nullopt;
}

} // namespace trunkline::nic::reliable
