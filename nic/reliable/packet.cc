#include "nic/reliable/packet.hh"

namespace trunkline::nic::reliable {
namespace {

/// Far more than a lane ever carries, and low enough that adding a length cannot wrap.
constexpr std::uint64_t offset_max = std::uint64_t{1} << 62U;

bool parse_data(Bytes body, Packet& packet) {
    if (body.size() <= sizeof packet.offset || !packet.data.empty() ||
        packet.type != PacketType::numbered) {
        return false;
    }
    packet.offset = load<std::uint64_t>(body.data());
    packet.data = body.subspan(sizeof packet.offset);
    return packet.offset <= offset_max;
}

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

std::optional<Drop> parse_frames(Bytes frames, Packet& packet) {
    ByteReader reader(frames);
    do {
        const auto header = reader.read<FrameHeader>();
        const Bytes body = reader.take(header.body_bytes);
        if (!reader.ok()) {
            return Drop::malformed;
        }
        bool is_sound = true;
        switch (header.type) {
        case FrameType::data:
            is_sound = parse_data(body, packet);
            break;
        case FrameType::ack:
            is_sound = parse_ack(body, packet.ack);
            break;
        case FrameType::challenge:
            is_sound = parse_token(body, packet.challenge);
            break;
        case FrameType::response:
            is_sound = parse_token(body, packet.response);
            break;
        case FrameType::padding:
            break;
        default:
            return Drop::unknown_frame_type;
        }
        if (!is_sound) {
            return Drop::malformed;
        }
    } while (!reader.rest().empty());
    return std::nullopt;
}

} // namespace

std::optional<Drop> Packet::parse(Bytes datagram) {
    if (datagram.size() < sizeof(PacketHeader)) {
        return Drop::malformed;
    }
    const auto header = load<PacketHeader>(datagram.data());
    const Bytes rest = datagram.subspan(sizeof header);
    lane_id = header.lane_id;
    number = header.number_and_type >> 8U;
    type = static_cast<PacketType>(header.number_and_type & 0xffU);
    switch (type) {
    case PacketType::numbered:
    case PacketType::unnumbered:
        return parse_frames(rest, *this);
    case PacketType::reset:
        if (rest.size() != sizeof reset_by) {
            return Drop::malformed;
        }
        reset_by = load<std::uint64_t>(rest.data());
        return std::nullopt;
    }
    return Drop::unknown_packet_type;
}

} // namespace trunkline::nic::reliable
