// Packets from a peer that has the keys and breaks the rules, and bytes that are no packet.

#include "tests/unit/reliable/network.hh"

#include <gtest/gtest.h>

namespace trunkline::nic::reliable {
namespace {

class Garbage : public testing::Test {
protected:
    Garbage() { network.run_for(1s); }

    std::vector<std::byte> craft_data(std::uint64_t number, std::uint64_t offset) const {
        return lane.dialler.seal(PacketType::data, number, bytes_of("ten bytes."), offset);
    }

    std::vector<std::byte> craft_signal(Bytes body) {
        return lane.dialler.seal(PacketType::signal, ++signal_number, body);
    }

    std::vector<std::byte> craft_ack(AckFields fields, std::vector<AckRange> ranges = {}) {
        std::array<std::byte, datagram_bytes_base> body;
        FrameWriter writer(body);
        writer.add_ack(fields, ranges);
        return craft_signal(writer.bytes());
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
    std::uint64_t signal_number = 100;
};

TEST_F(Garbage, IsCountedByReason) {
    const std::vector<std::byte> sound = craft_data(100, 0);
    for (std::size_t size = 0; size < sound.size(); ++size) {
        expect_drop(size <= overhead_of(PacketType::data) ? Drop::malformed : Drop::bad_tag,
                    Bytes(sound).first(size));
    }
    const auto changed_at = [&](std::size_t index) {
        std::vector<std::byte> bytes = sound;
        bytes[index] ^= std::byte{0x20};
        return bytes;
    };
    expect_drop(Drop::wrong_lane, changed_at(0));
    expect_drop(Drop::unknown_packet_type, changed_at(8));
    expect_drop(Drop::unknown_frame_type, craft_signal(object_bytes(FrameHeader{})));
    expect_drop(Drop::malformed, craft_signal(object_bytes(FrameHeader{FrameType::padding, 0, 1})));
    expect_drop(Drop::too_large, craft_signal(std::vector<std::byte>(1472)));
    expect_drop(Drop::duplicate, craft_data(0, 0));
    expect_drop(Drop::beyond_window, craft_data(100, 256 * kib - 9));
    expect_drop(Drop::malformed, craft_data(101, endless - 5));
    expect_drop(Drop::unsent_acknowledged, craft_ack({.number_end = 1000}, {{1, 0}}));
    expect_drop(Drop::unsent_acknowledged, craft_ack({.offset_received = 1, .offset_limit = 1}));
    expect_drop(Drop::malformed, craft_ack({.number_end = 2}, {{3, 0}}));
    expect_drop(Drop::malformed, craft_ack({.number_end = 2}, {{9, 5}}));
    expect_drop(Drop::malformed, craft_ack({.number_end = 2}, {{2, 1}, {1, 0}}));
    expect_drop(Drop::malformed, lane.dialler.seal(PacketType::reset, 200, bytes_of("body")));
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
        SealedPacket packet;
        if (!has_struck && !packet.parse(datagram.bytes) && packet.header.offset > mib) {
            datagram.bytes = craft_data(packet.header.number(), 0);
            has_struck = true;
        }
        return true;
    };
    expect_working_stream();
    EXPECT_TRUE(has_struck);
}

} // namespace
} // namespace trunkline::nic::reliable
