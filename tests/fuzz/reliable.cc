// Input: steps in the life of a lane between two connections. Each is a byte of choices, a byte for
// the time that passes, and a length byte and a packet without lane id or tag. That is sealed with
// the peer's key, as a peer that breaks the rules would do.

#include "tests/fuzz/lane_end.hh"

namespace trunkline::fuzz {

bool reliable(std::string_view input) {
    using namespace nic::reliable;
    enum Choice : std::uint8_t { swaps = 1, writes = 2, reads = 4, loses = 8, moves = 16 };
    static std::array<std::byte, 6000> stream_bytes;
    Time now(std::chrono::hours(1));
    LaneEnd dialler(1, 2, now);
    LaneEnd listener(2, 1, now);
    for (ByteReader steps(bytes_of(input)); !steps.rest().empty();) {
        const auto choices = steps.read<std::uint8_t>();
        LaneEnd& end = (choices & swaps) != 0 ? dialler : listener;
        LaneEnd& peer = (choices & swaps) != 0 ? listener : dialler;
        now += std::chrono::microseconds(steps.read<std::uint8_t>() << (choices >> 5U) * 2U);
        if (ByteReader plain(steps.take(steps.read<std::uint8_t>())); !plain.rest().empty()) {
            PacketHeader header{end.id, plain.read<std::uint64_t>()};
            const std::uint64_t epoch = peer.connection.key_updates().get();
            header.serial = PacketHeader::serial_of(header.type(), epoch, header.number());
            header.offset = header.type() == PacketType::data ? plain.read<std::uint64_t>() : 0;
            end.connection.handle_datagram(
                now, LaneEnd::address_of((choices & moves) != 0 ? 3 : peer.id),
                sealed_under(key_in_epoch(peer.keying.sending, epoch), header, plain.rest()));
        }
        if ((choices & writes) != 0) {
            const std::size_t count = std::min(stream_bytes.size(), end.connection.writable());
            end.connection.write(Bytes(stream_bytes).first(count));
        }
        if ((choices & reads) != 0) {
            const bool has_readable = end.connection.has_readable();
            require((end.connection.read(stream_bytes) > 0) == has_readable);
        }
        end.send(now, [&](const Endpoint& to, Bytes datagram) {
            if ((choices & loses) == 0 && to == LaneEnd::address_of(peer.id)) {
                peer.connection.handle_datagram(now, LaneEnd::address_of(end.id), datagram);
            }
        });
    }
    return listener.connection.is_established() &&
           listener.counters.drops[Drop::malformed].get() +
                   listener.counters.drops[Drop::unknown_packet_type].get() ==
               0;
}

} // namespace trunkline::fuzz
