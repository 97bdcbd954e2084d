// Input: what someone without the keys does to a lane. Each step is a byte of choices, a byte for
// the time that passes, a byte that picks a packet sent earlier, and two for a bit to change in it.
// No changed packet may be taken, none twice, and no wrong byte may come out.

#include "base/memory/buffer_pool.hh"
#include "tests/fuzz/lane_end.hh"

namespace trunkline::fuzz {
namespace {

constexpr std::size_t pattern_bytes = 4001;
static_assert(pattern_bytes <= nic::reliable::SendBuffer::unsent_bytes_min);

std::byte stream_byte(std::uint64_t offset) {
    return static_cast<std::byte>(offset % pattern_bytes % 251);
}

/// It has room for some packets, and not for others.
struct CheckingSink final : nic::StreamSink {
    MutableBytes room() override { return MutableBytes(bytes).subspan(total % bytes.size()); }
    void fill(std::size_t size) override {
        for (const std::byte byte : room().first(size)) {
            require(byte == stream_byte(total++));
        }
    }

    std::array<std::byte, 4000> bytes{};
    std::uint64_t total = 0;
};

struct WatchedEnd : LaneEnd {
    struct Captured {
        std::vector<std::byte> bytes;
        bool was_taken = false;
    };

    WatchedEnd(std::uint32_t own, std::uint32_t other, Time now) : LaneEnd(own, other, now) {
        connection.deliver_to(sink);
    }

    bool takes(Time now, std::uint32_t from, Bytes datagram) {
        const std::uint64_t before = counters.packets_received.get();
        connection.handle_datagram(now, address_of(from), datagram);
        return counters.packets_received.get() > before;
    }

    void hand_over(Time now, std::uint32_t from, Captured& packet) {
        require(!takes(now, from, packet.bytes) || !std::exchange(packet.was_taken, true));
    }

    CheckingSink sink;
    std::vector<Captured> captured; // On their way here.
};

} // namespace

bool sealing(std::string_view input) {
    enum Choice : std::uint8_t {
        swaps = 1,
        writes = 2,
        loses = 4,
        replays = 8,
        alters = 16,
        moves = 32
    };
    BufferPool pool(BufferPool::slab_bytes);
    const BufferRef pattern = pool.allocate(pattern_bytes);
    std::ranges::generate(pattern->extend(pattern_bytes),
                          [i = 0U]() mutable { return stream_byte(i++); });
    Time now(std::chrono::hours(1));
    WatchedEnd dialler(1, 2, now);
    WatchedEnd listener(2, 1, now);
    for (ByteReader steps(bytes_of(input)); !steps.rest().empty();) {
        const auto choices = steps.read<std::uint8_t>();
        WatchedEnd& end = (choices & swaps) != 0 ? dialler : listener;
        WatchedEnd& peer = (choices & swaps) != 0 ? listener : dialler;
        now += std::chrono::microseconds(steps.read<std::uint8_t>() << (choices >> 6U) * 4U);
        const std::size_t back = steps.read<std::uint8_t>();
        const std::size_t bit = steps.read<std::uint16_t>();
        if (back < end.captured.size()) {
            WatchedEnd::Captured& packet = end.captured[end.captured.size() - 1 - back];
            const std::uint32_t from = (choices & moves) != 0 ? 3 : peer.id;
            if ((choices & alters) != 0) {
                std::vector<std::byte> altered = packet.bytes;
                altered[bit / 8 % altered.size()] ^= static_cast<std::byte>(1U << bit % 8);
                require(!end.takes(now, from, altered));
            }
            if ((choices & replays) != 0) {
                end.hand_over(now, from, packet);
            }
        }
        if ((choices & writes) != 0 && end.connection.writable() >= pattern_bytes) {
            const std::size_t copied = bit % pattern_bytes;
            end.connection.write(pattern->bytes().first(copied));
            end.connection.lend(pattern->bytes().subspan(copied), pattern);
        }
        end.send(now, [&](const Endpoint& to, Bytes datagram) {
            peer.captured.push_back({{datagram.begin(), datagram.end()}});
            if ((choices & loses) == 0 && to == LaneEnd::address_of(peer.id)) {
                peer.hand_over(now, end.id, peer.captured.back());
            }
        });
        require(end.connection.end_reason().empty());
    }
    return listener.sink.total > 0 && dialler.connection.key_updates().get() > 1;
}

} // namespace trunkline::fuzz
