// Input: steps in the life of a lane between two connections. Each is a byte of choices, a byte for
// the time that passes, and a length byte and a datagram that is forged for one of the ends.

#include "nic/reliable/connection.hh"
#include "tests/fuzz/harness.hh"

namespace trunkline::fuzz {
namespace {

using nic::reliable::Connection;

struct LaneEnd {
    LaneEnd(std::uint32_t own, std::uint32_t other)
        : id(own),
          connection({.local_id = own,
                      .remote_id = other,
                      .remote = own < other ? std::optional(address_of(other)) : std::nullopt,
                      .window_bytes_max = 128 * kib},
                     counters) {}

    static Endpoint address_of(std::uint32_t id) { return {IpAddress::from_ipv4(id), 1}; }

    void send_to(LaneEnd& peer, Time now, bool is_lost) {
        if (connection.next_deadline() <= now) {
            connection.handle_timeout(now);
        }
        std::array<std::byte, 1472> out;
        while (const auto sent = connection.poll_transmit(now, out)) {
            const Bytes datagram = Bytes(out).first(sent->bytes);
            require(!nic::reliable::Packet().parse(datagram));
            if (!is_lost && sent->to == address_of(peer.id)) {
                peer.connection.handle_datagram(now, address_of(id), datagram);
            }
        }
        require(connection.writable() <= nic::reliable::SendBuffer::unsent_bytes_max);
    }

    std::uint32_t id;
    nic::reliable::Counters counters;
    Connection connection;
};

} // namespace

bool reliable(std::string_view input) {
    enum Choice : std::uint8_t { swaps = 1, writes = 2, reads = 4, loses = 8, moves = 16 };
    static std::array<std::byte, 6000> stream_bytes;
    LaneEnd dialler(1, 2);
    LaneEnd listener(2, 1);
    Time now(std::chrono::hours(1));
    dialler.connection.start(now);
    listener.connection.start(now);
    for (ByteReader steps(bytes_of(input)); !steps.rest().empty();) {
        const auto choices = steps.read<std::uint8_t>();
        LaneEnd& end = (choices & swaps) != 0 ? dialler : listener;
        LaneEnd& peer = (choices & swaps) != 0 ? listener : dialler;
        now += std::chrono::microseconds(steps.read<std::uint8_t>() << (choices >> 5U) * 2U);
        if (const Bytes forged = steps.take(steps.read<std::uint8_t>()); !forged.empty()) {
            std::vector<std::byte> datagram(sizeof(std::uint64_t) + forged.size());
            store(store(datagram.data(), std::uint64_t{end.id}), forged);
            end.connection.handle_datagram(
                now, LaneEnd::address_of((choices & moves) != 0 ? 3 : peer.id), datagram);
        }
        if ((choices & writes) != 0 && end.connection.writable() >= stream_bytes.size()) {
            end.connection.write(stream_bytes);
        }
        if ((choices & reads) != 0) {
            const bool has_readable = end.connection.has_readable();
            require((end.connection.read(stream_bytes) > 0) == has_readable);
        }
        end.send_to(peer, now, (choices & loses) != 0);
    }
    return listener.connection.is_established() &&
           listener.counters.drops[nic::reliable::Drop::malformed].get() == 0;
}

} // namespace trunkline::fuzz
