#include "tests/unit/reliable/network.hh"

#include <gtest/gtest.h>

namespace trunkline::nic::reliable {
namespace {

constexpr std::size_t jumbo_bytes = 8972;

class PathMtu : public testing::TestWithParam<std::size_t> {};

TEST_P(PathMtu, IsFoundWithoutLosingData) {
    Network network;
    network.forth.datagram_bytes_max = GetParam();
    const Lane lane = network.add_lane({.datagram_bytes_max = jumbo_bytes});
    EXPECT_EQ(lane.dialler.connection.datagram_bytes(), datagram_bytes_base);
    lane.dialler.bytes_to_write = 200 * kib;
    network.run_for(2s);

    EXPECT_TRUE(lane.is_done());
    EXPECT_LE(lane.dialler.connection.datagram_bytes(), GetParam());
    EXPECT_GT(lane.dialler.connection.datagram_bytes(), GetParam() - 8);
    EXPECT_EQ(lane.listener.connection.datagram_bytes(), jumbo_bytes);
    EXPECT_EQ(lane.dialler.counters.packets_lost.get(), 0);
}

INSTANTIATE_TEST_SUITE_P(Path, PathMtu, testing::Values(1200, 1392, 1472, 4000, jumbo_bytes));

TEST(Path, ShrinksItsPacketsInABlackHoleAndGrowsThemLater) {
    for (const std::size_t port_bytes : {std::size_t{1472}, jumbo_bytes}) {
        Network network;
        const Lane lane = network.add_lane({.datagram_bytes_max = port_bytes});
        lane.dialler.bytes_to_write = lane.listener.bytes_to_write = 20 * mib;
        network.run_for(500ms);
        ASSERT_EQ(lane.dialler.connection.datagram_bytes(), port_bytes);

        network.forth.datagram_bytes_max = network.back.datagram_bytes_max = 1300;
        EXPECT_TRUE(network.run_until([&] { return lane.is_done(); }, 4s));
        for (const Host* host : {&lane.dialler, &lane.listener}) {
            EXPECT_EQ(host->counters.mtu_black_holes.get(), 1);
            EXPECT_NEAR(host->connection.datagram_bytes(), 1296, 4);
        }

        network.forth.datagram_bytes_max = jumbo_bytes;
        network.run_for(11min);
        EXPECT_EQ(lane.dialler.connection.datagram_bytes(), port_bytes);
    }
}

TEST(Path, SeesABlackHoleBehindSmallerPacketsThatGetThrough) {
    Network network;
    const Lane lane = network.add_lane();
    network.run_for(1s);
    network.forth.datagram_bytes_max = 1300;
    for (int i = 0; i < 100; ++i) {
        lane.dialler.bytes_to_write += i % 10 == 0 ? 5000 : 1230;
        network.run_for(5ms);
    }
    EXPECT_EQ(lane.dialler.counters.mtu_black_holes.get(), 1);
    EXPECT_TRUE(network.run_until([&] { return lane.is_done(); }, 100ms));
}

TEST(Path, RecoversFromAnOutage) {
    Network network;
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = endless;
    network.run_for(1s);

    network.forth.loss = network.back.loss = 1;
    network.run_for(1s);
    const std::uint64_t sent_before = lane.dialler.counters.packets_sent.get();
    network.run_for(30s);
    EXPECT_LE(lane.dialler.counters.packets_sent.get() - sent_before, 4 * 30 + 2);

    network.forth.loss = network.back.loss = 0;
    network.run_for(1s);
    EXPECT_GT(network.measure_bits_per_s(lane.listener, 1s), 90e6);
    EXPECT_EQ(lane.dialler.counters.mtu_black_holes.get(), 0);
}

TEST(Path, FollowsANatRebindingMidStream) {
    Network network;
    network.shape({.loss = 0.002});
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = lane.listener.bytes_to_write = 10 * mib;
    network.run_for(300ms);
    ++lane.dialler.address.port;
    network.run_for(300ms);
    ASSERT_FALSE(lane.is_done());
    lane.dialler.address.ip = IpAddress::from_ipv4(lane.dialler.address.ip.to_ipv4() + 100);

    EXPECT_TRUE(network.run_until([&] { return lane.is_done(); }, 10s));
    EXPECT_EQ(lane.listener.counters.rebindings.get(), 2);
}

TEST(Path, RepeatsAChallengeThatIsLost) {
    Network network;
    const Lane lane = network.add_lane();
    lane.listener.bytes_to_write = 10 * mib;
    network.run_for(300ms);

    ++lane.dialler.address.port;
    lane.dialler.bytes_to_write = 1;
    network.back.loss = 1;
    network.run_for(100ms);
    network.back.loss = 0;
    EXPECT_TRUE(network.run_until([&] { return lane.is_done(); }, 3s));
}

bool is_only_a_challenge(const Host& from, const Datagram& datagram) {
    const std::vector<std::byte> body = from.open(datagram.bytes);
    Frames frames;
    return load<PacketHeader>(datagram.bytes.data()).type() == PacketType::signal &&
           !frames.parse(body) && frames.challenge && !frames.ack;
}

TEST(Path, SendsOnlyAFewChallengesToAnAddressThatDoesNotAnswer) {
    const Endpoint silent{IpAddress::from_ipv4(0xc6336401), 7};
    Network network;
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = lane.listener.bytes_to_write = 20 * mib;
    network.run_for(300ms);

    int packets_relabelled = 0;
    network.forth.filter = [&](Datagram& datagram) {
        datagram.from = ++packets_relabelled <= 100 ? silent : datagram.from;
        return true;
    };
    int challenges = 0;
    network.back.filter = [&](Datagram& datagram) {
        if (datagram.to == silent) {
            EXPECT_TRUE(is_only_a_challenge(lane.listener, datagram));
            ++challenges;
        }
        return true;
    };
    network.run_for(10s);

    EXPECT_TRUE(lane.is_done());
    EXPECT_EQ(challenges, 6);
    EXPECT_EQ(lane.listener.counters.rebindings.get(), 0);
    EXPECT_EQ(lane.listener.connection.next_deadline(), never);
}

TEST(Path, SendsNoDataToAFirstAddressThatAnswersWrongly) {
    Network network;
    const Lane lane = network.add_lane();
    network.back.filter = [&](Datagram& datagram) {
        EXPECT_TRUE(is_only_a_challenge(lane.listener, datagram));
        std::vector<std::byte> body = lane.listener.open(datagram.bytes);
        body.back() ^= std::byte{1};
        datagram.bytes = lane.listener.seal(
            PacketType::signal, load<PacketHeader>(datagram.bytes.data()).number(), body);
        return true;
    };
    lane.listener.bytes_to_write = mib;
    network.run_for(5s);

    EXPECT_GT(lane.dialler.counters.packets_received.get(), 0);
    EXPECT_FALSE(lane.listener.connection.is_established());
    EXPECT_EQ(lane.dialler.bytes_read, 0);
}

} // namespace
} // namespace trunkline::nic::reliable
