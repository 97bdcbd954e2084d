#include "base/memory/buffer_pool.hh"
#include "tests/unit/reliable/network.hh"

#include <gtest/gtest.h>

#include <numeric>

namespace trunkline::nic::reliable {
namespace {

/// Loss in per mille, and RTT in milliseconds.
class BadPath : public testing::TestWithParam<std::tuple<int, int>> {};

TEST_P(BadPath, DeliversEveryByteBothWays) {
    const Duration rtt = std::get<1>(GetParam()) * 1ms;
    Network network;
    network.shape({.delay = rtt / 2,
                   .loss = std::get<0>(GetParam()) / 1000.0,
                   .duplication = 0.02,
                   .reordering = 0.05,
                   .held_max = rtt / 2});
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = 4 * mib + 1;
    lane.listener.bytes_to_write = 3 * mib + 7;

    EXPECT_TRUE(network.run_until([&] { return lane.is_done(); }, 2500 * (rtt + 2ms)));
    EXPECT_GT(lane.listener.counters.drops[Drop::duplicate].get(), 0);
    EXPECT_EQ(lane.dialler.connection.end_reason(), "");
    EXPECT_EQ(lane.listener.connection.end_reason(), "");
}

INSTANTIATE_TEST_SUITE_P(Stream, BadPath,
                         testing::Combine(testing::Values(0, 1, 10, 30, 100),
                                          testing::Values(1, 10, 50, 250)));

TEST(Stream, WorksWithTheSmallestSizes) {
    Network network;
    network.shape({.loss = 0.03, .reordering = 0.05, .held_max = 5ms});
    const Lane lane = network.add_lane(
        {.datagram_bytes_max = datagram_bytes_base, .window_bytes_max = window_bytes_min});
    const std::size_t room_initial = lane.dialler.connection.writable();
    EXPECT_EQ(room_initial, 10 * datagram_bytes_base);
    lane.dialler.bytes_to_write = lane.listener.bytes_to_write = 2 * mib;

    EXPECT_TRUE(network.run_until([&] { return lane.is_done(); }, 60s));
    network.run_for(5s);
    EXPECT_GE(lane.dialler.connection.writable(), room_initial);
}

TEST(Stream, RefusesSizesOutOfRange) {
    Counters counters;
    EXPECT_THROW(Connection({.datagram_bytes_max = 1199}, counters), std::invalid_argument);
    EXPECT_THROW(Connection({.window_bytes_max = 4 * kib}, counters), std::invalid_argument);
}

TEST(Stream, WaitsForAListenerThatStartsLate) {
    Network network;
    network.forth.loss = 1;
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = 200 * kib;
    network.run_for(3s);
    EXPECT_FALSE(lane.dialler.connection.is_established());
    EXPECT_EQ(lane.dialler.bytes_written, 10 * datagram_bytes_base);

    network.forth.loss = 0;
    EXPECT_TRUE(network.run_until([&] { return lane.is_done(); }, 1s));
    EXPECT_TRUE(lane.listener.connection.is_established());
    EXPECT_EQ(lane.dialler.counters.bytes_resent.get(), 0);
}

TEST(Stream, RunsNoTimerWhenIdle) {
    Network network;
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = mib;
    network.run_for(1s);

    EXPECT_TRUE(lane.is_done());
    for (const Host* host : {&lane.dialler, &lane.listener}) {
        EXPECT_EQ(host->connection.next_deadline(), never);
        EXPECT_NEAR(host->connection.min_rtt() / 1.0ms, 10, 0.3);
    }
}

TEST(Stream, ReturnsWhatWasLentWhenThePathGoesDarkAndStillDeliversIt) {
    BufferPool pool(mib);
    std::string text(100'000, 'a');
    std::iota(text.begin(), text.end(), 0);
    const BufferRef lent = pool.copy_of(bytes_of(text));
    Network network;
    network.shape({.delay = 500us}); // So short that all of it may wait unsent.
    const Lane lane = network.add_lane();
    lane.listener.is_reading = false;
    network.run_for(1s);
    lane.dialler.connection.lend(lent->bytes(), lent);
    network.run_for(2ms);
    EXPECT_EQ(lent->references, 2);

    network.forth.loss = 1;
    EXPECT_TRUE(network.run_until([&] { return lent->references == 1; }, 200ms));
    std::memset(lent->data, 0, lent->size);
    network.forth.loss = 0;
    network.run_for(2s);
    std::vector<std::byte> read(mib);
    EXPECT_TRUE(text_of(Bytes(read).first(lane.listener.connection.read(read))) == text);
}

TEST(Stream, RepairsALostLastPacket) {
    Network network;
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = 100 * kib;
    network.run_for(1s);

    network.forth.loss = 1;
    lane.dialler.bytes_to_write += 100;
    network.run_for(1ms);
    network.forth.loss = 0;
    EXPECT_TRUE(network.run_until([&] { return lane.is_done(); }, 30ms));
}

TEST(Stream, SendsMoreTinyWritesThanItsLedgerHolds) {
    Network network;
    network.shape({.delay = 100ms});
    const Lane lane = network.add_lane({.window_bytes_max = mib});
    lane.dialler.bytes_to_write = 2 * mib;
    network.run_for(10s);

    network.forth.loss = 1;
    for (int i = 0; i < 3000; ++i) {
        ++lane.dialler.bytes_to_write;
        network.run_for(20us);
    }
    network.run_for(5s);
    network.forth.loss = 0;
    EXPECT_TRUE(network.run_until([&] { return lane.is_done(); }, 5s));
}

TEST(Stream, ResumesAfterAStalledReaderWhoseWindowUpdateIsLost) {
    Network network;
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = 8 * mib;
    lane.listener.is_reading = false;
    network.run_for(10s);
    EXPECT_LT(lane.dialler.bytes_written, mib);
    EXPECT_EQ(lane.listener.counters.drops[Drop::beyond_window].get(), 0);
    EXPECT_LT(lane.dialler.counters.packets_sent.get(), 1000);

    network.back.loss = 1;
    lane.listener.is_reading = true;
    network.run_for(1ms);
    network.back.loss = 0;
    const std::uint64_t buffered = lane.listener.bytes_read;
    EXPECT_TRUE(network.run_until([&] { return lane.listener.bytes_read > buffered; }, 600ms));
    EXPECT_TRUE(network.run_until([&] { return lane.is_done(); }, 2s));
}

TEST(Stream, EndsOnAResetAndKeepsWhatHadArrived) {
    Network network;
    const Lane lane = network.add_lane();
    lane.dialler.bytes_to_write = 50 * kib;
    lane.listener.is_reading = false;
    network.run_for(1s);

    const std::uint64_t sent_before = lane.dialler.counters.packets_sent.get();
    lane.dialler.connection.close();
    lane.listener.bytes_to_write = 1;
    network.run_for(1s);
    EXPECT_EQ(lane.dialler.counters.packets_sent.get(), sent_before + 1);
    EXPECT_EQ(lane.dialler.counters.drops[Drop::after_end].get(), 1);
    EXPECT_NE(lane.dialler.connection.end_reason(), "");
    EXPECT_EQ(lane.listener.connection.end_reason(), closed_by_peer);
    EXPECT_EQ(lane.listener.connection.next_deadline(), never);

    lane.listener.is_reading = true;
    network.run_for(1ms);
    EXPECT_EQ(lane.listener.bytes_read, 50 * kib);
}

} // namespace
} // namespace trunkline::nic::reliable
