#include "tests/unit/reliable/network.hh"

#include <gtest/gtest.h>

namespace trunkline::nic::reliable {
namespace {

std::uint64_t drops_of(const Host& host) {
    std::uint64_t total = 0;
    host.counters.drops.for_each([&](Drop, std::uint64_t count) { total += count; });
    return total;
}

class Garbage : public testing::Test {
protected:
    Garbage() { network.run_for(1s); }

    template <typename Fill>
    std::vector<std::byte> craft(PacketType type, std::uint64_t number, Fill fill) const {
        std::vector<std::byte> bytes(datagram_bytes_base);
        PacketWriter writer(bytes, lane.listener.local_id, type, number);
        fill(writer);
        bytes.resize(writer.size());
        return bytes;
    }

    std::vector<std::byte> craft_data(std::uint64_t number, std::uint64_t offset) const {
        return craft(PacketType::numbered, number,
                     [&](PacketWriter& writer) { writer.add_data({offset, offset + 10}); });
    }

    std::vector<std::byte> craft_ack(AckFields fields, std::vector<AckRange> ranges = {}) const {
        return craft(PacketType::unnumbered, 0,
                     [&](PacketWriter& writer) { writer.add_ack(fields, ranges); });
    }

    void hand_over(Bytes datagram) {
        lane.listener.connection.handle_datagram(network.now(), lane.dialler.address, datagram);
    }

    void expect_drop(Drop reason, Bytes datagram) {
        const std::uint64_t before = lane.listener.counters.drops[reason].get();
        hand_over(datagram);
        EXPECT_EQ(lane.listener.counters.drops[reason].get(), before + 1) << name_of(reason);
    }

    void expect_working_stream() {
        lane.dialler.bytes_to_write = lane.listener.bytes_to_write = 4 * mib;
        EXPECT_TRUE(network.run_until([&] { return lane.is_done(); }, 5s));
    }

    Network network;
    Lane lane = network.add_lane();
};

TEST_F(Garbage, IsCountedByReason) {
    const std::vector<std::byte> sound = craft_data(100, 0);
    for (std::size_t size = 0; size < sound.size(); ++size) {
        expect_drop(Drop::malformed, Bytes(sound).first(size));
    }
    const auto changed_at = [&](std::size_t index) {
        std::vector<std::byte> bytes = sound;
        bytes[index] ^= std::byte{0x40};
        return bytes;
    };
    expect_drop(Drop::wrong_lane, changed_at(0));
    expect_drop(Drop::unknown_packet_type, changed_at(8));
    expect_drop(Drop::unknown_frame_type, changed_at(16));
    expect_drop(Drop::duplicate, craft_data(0, 0));
    expect_drop(Drop::implausible_number, craft_data(std::uint64_t{1} << 40U, 0));
    expect_drop(Drop::beyond_window, craft_data(100, 256 * kib - 9));
    expect_drop(Drop::malformed, craft_data(100, endless - 5));
    expect_drop(Drop::unsent_acknowledged, craft_ack({.number_end = 1000}, {{1, 0}}));
    expect_drop(Drop::unsent_acknowledged, craft_ack({.offset_received = 1, .offset_limit = 1}));
    expect_drop(Drop::malformed, craft_ack({.number_end = 2}, {{3, 0}}));
    expect_drop(Drop::malformed, craft_ack({.number_end = 2}, {{9, 5}}));
    expect_drop(Drop::malformed, craft_ack({.number_end = 2}, {{2, 1}, {1, 0}}));
    expect_drop(Drop::wrong_lane,
                craft(PacketType::reset, 0, [](PacketWriter& writer) { writer.add_reset(0); }));
    expect_working_stream();
}

TEST_F(Garbage, WithTheRightLaneIdIsDroppedMidStream) {
    lane.dialler.bytes_to_write = lane.listener.bytes_to_write = 4 * mib;
    constexpr std::uint64_t count = 20'000;
    for (std::uint64_t i = 0; i < count; ++i) {
        std::vector<std::byte> bytes(8 + network.random()() % (i % 2 == 0 ? 64 : 1500));
        std::ranges::generate(bytes, [&] { return static_cast<std::byte>(network.random()()); });
        store(bytes.data(), lane.listener.local_id);
        hand_over(bytes);
        network.run_for(20us);
    }
    EXPECT_EQ(drops_of(lane.listener), count);
    expect_working_stream();
}

TEST_F(Garbage, ThatTakesTheNumberOfARealPacketLeavesNoHole) {
    bool has_struck = false;
    network.forth.filter = [&](Datagram& datagram) {
        Packet packet;
        if (!has_struck && !packet.parse(datagram.bytes) && packet.offset > mib) {
            datagram.bytes = craft_data(packet.number, 0);
            has_struck = true;
        }
        return true;
    };
    expect_working_stream();
    EXPECT_TRUE(has_struck);
}

TEST_F(Garbage, EndsTheStreamOnceTheEndsDisagreeOnWhatWasSent) {
    hand_over(craft_data(1'000'000, 0));
    lane.listener.is_reading = false;
    lane.dialler.bytes_to_write = mib;
    network.run_for(20s);

    EXPECT_NE(lane.dialler.connection.end_reason().find("never sent"), std::string_view::npos);
    EXPECT_EQ(lane.listener.connection.end_reason(), closed_by_peer);
}

// A changed packet can be a valid one, so the bytes read may be wrong: finding that is for TLS.
TEST(Mutation, NeverTakesAConnectionOutOfItsBounds) {
    Network network;
    std::mt19937_64& random = network.random();
    const auto mutate = [&](Datagram& datagram) {
        std::vector<std::byte>& bytes = datagram.bytes;
        if (random() % 16 == 0) {
            const std::size_t index = 8 + random() % (std::min<std::size_t>(bytes.size(), 80) - 8);
            bytes[index] ^= static_cast<std::byte>(1U << random() % 8);
        } else if (random() % 64 == 0) {
            bytes = {bytes.data(), bytes.data() + random() % bytes.size()};
        }
        return true;
    };
    network.shape({.delay = 1ms, .loss = 0.01, .filter = mutate});

    std::uint64_t drops = 0;
    for (int i = 0; i < 150; ++i) {
        const Lane lane = network.add_lane({.window_bytes_max = 100 * kib});
        lane.dialler.bytes_to_write = lane.listener.bytes_to_write = endless;
        network.run_for(200ms);
        EXPECT_LE(lane.listener.bytes_read, lane.dialler.bytes_written + 100 * kib);
        for (Host* host : {&lane.dialler, &lane.listener}) {
            EXPECT_LE(host->connection.writable(), SendBuffer::unsent_bytes_max);
            drops += drops_of(*host);
            host->connection.close();
            host->is_reading = host->has_read_wrong_bytes = false;
        }
    }
    EXPECT_GT(drops, 500);
}

} // namespace
} // namespace trunkline::nic::reliable
