#include "nic/reliable/packet.hh"

namespace trunkline::nic::reliable {
namespace {

/// Far more than a lane ever carries, and low enough that adding a length cannot wrap.
constexpr std::uint64_t offset_max = std::uint64_t{1} << 62U;

bool parse_ack(Bytes body, std::optional<Ack>& ack) {
    if (body.size() < sizeof(AckFields) || ack) {
        return false;
    }
    ack = Ack{load<AckFields>(body.data()), body.subspan(sizeof(AckFields))};
    if (ack->ranges.size() % sizeof(AckRange) != 0 || ack->range_count() > ack_ranges_max) {
        return false;
    }
    std::uint64_t ceiling = ack->fields.number_end;
    for (std::size_t i = 0; i < ack->range_count(); ++i) {
        const Range range = ack->range(i);
        if (range.empty() || range.end > ceiling) {
            return false;
        }
        ceiling = range.begin;
    }
    return ack->fields.offset_received <= ack->fields.offset_limit &&
           ack->fields.offset_limit <= offset_max;
}

bool parse_token(Bytes body, std::optional<std::uint64_t>& token) {
    if (body.size() != sizeof(std::uint64_t) || token) {
        return false;
    }
    token = load<std::uint64_t>(body.data());
    return true;
}

} // namespace

std::optional<Drop> SealedPacket::parse(Bytes datagram) {
    if (datagram.size() < overhead_of(PacketType::reset)) {
        return Drop::malformed;
    }
    header = load<PacketHeader>(datagram.data());
    const PacketType type = header.type();
    if (type < PacketType::data || type > PacketType::reset) {
        return Drop::unknown_packet_type;
    }
    if (type == PacketType::reset ? datagram.size() != overhead_of(type)
                                  : datagram.size() <= overhead_of(type)) {
        return Drop::malformed;
    }
    header.offset = type == PacketType::data ? header.offset : 0;
    body = datagram.subspan(PacketHeader::bytes_of(type), datagram.size() - overhead_of(type));
    return header.offset > offset_max ? std::optional(Drop::malformed) : std::nullopt;
}

std::optional<Drop> Frames::parse(Bytes body) {
    for (ByteReader reader(body); !reader.rest().empty();) {
        const auto header = reader.read<FrameHeader>();
        const Bytes content = reader.take(header.body_bytes);
        if (!reader.ok()) {
            return Drop::malformed;
        }
        bool is_sound = true;
        switch (header.type) {
        case FrameType::ack:
            is_sound = parse_ack(content, ack);
            break;
        case FrameType::challenge:
            is_sound = parse_token(content, challenge);
            break;
        case FrameType::response:
            is_sound = parse_token(content, response);
            break;
        case FrameType::padding:
            break;
        default:
            return Drop::unknown_frame_type;
        }
        if (!is_sound) {
            return Drop::malformed;
        }
    }
    return std::nullopt;
}

} // namespace trunkline::nic::reliable
