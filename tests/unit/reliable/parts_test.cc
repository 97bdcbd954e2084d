#include "base/memory/buffer_pool.hh"
#include "tests/unit/allocations.hh"
#include "tests/unit/reliable/network.hh"

#include <gtest/gtest.h>

#include <set>
#include <sys/resource.h>

namespace trunkline::nic::reliable {
namespace {

long page_faults() {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

// Network checks in every scenario that connections allocate nothing; this shows that it could
// tell.
TEST(Allocations, AreCounted) {
    Counters counters;
    const std::uint64_t before = allocation_count();
    const Connection connection({.keying = test_keying(1, true)}, counters);
    EXPECT_GT(allocation_count(), before);
}

TEST(ChunkStore, TouchesNoMoreMemoryThanItHolds) {
    ChunkStore store(32 * mib);
    const std::vector<std::byte> record(16 * kib);
    const long faults_before = page_faults();
    for (std::uint64_t offset = 0; offset < 64 * mib; offset += record.size()) {
        store.write(offset, record);
        store.release(offset - std::min(offset, 256 * kib));
    }
    EXPECT_LT(page_faults() - faults_before, 200); // The whole store is 8,192 pages.
}

TEST(CircularBuffer, KeepsPositionsAsItWidens) {
    CircularBuffer<std::uint64_t> ring(64);
    while (!ring.is_full()) {
        ring.push(ring.end_position());
        ring.push(ring.end_position());
        if (!ring.is_full()) {
            ring.pop();
        }
        for (std::uint64_t i = ring.front_position(); i < ring.end_position(); ++i) {
            ASSERT_EQ(ring[i], i);
        }
    }
    EXPECT_EQ(ring.end_position() - ring.front_position(), 64);
}

TEST(ReceiveBuffer, TakesAHoleAtEveryOtherByteOfAFullWindow) {
    ReceiveBuffer buffer(window_bytes_min);
    std::vector<std::byte> sent(window_bytes_min);
    std::vector<std::byte> read(window_bytes_min);
    std::mt19937 random;
    for (std::uint64_t start = 0; start < 3 * sent.size(); start += sent.size()) {
        std::ranges::generate(sent, [&] { return static_cast<std::byte>(random()); });
        for (const std::size_t first : {1, 0}) {
            EXPECT_FALSE(buffer.has_readable());
            for (std::size_t i = first; i < sent.size(); i += 2) {
                buffer.insert(start + i, Bytes(sent).subspan(i, 1));
            }
        }
        ASSERT_EQ(buffer.read(read), sent.size());
        EXPECT_TRUE(read == sent);
    }
}

TEST(SendBuffer, ForgetsNoLossWhenThereAreTooManyToList) {
    SendBuffer buffer(window_bytes_min);
    buffer.write(std::vector<std::byte>(2000));
    buffer.take_unsent(2000);
    for (std::uint64_t offset = 0; offset < 2000; offset += 2) {
        buffer.note_lost({offset, offset + 1});
    }
    std::vector<bool> resent(2000);
    while (buffer.has_lost()) {
        resent[buffer.take_lost(1).begin] = true;
    }
    for (std::size_t offset = 0; offset < 2000; offset += 2) {
        ASSERT_TRUE(resent[offset]) << offset;
    }
}

TEST(SendBuffer, SendsLentBytesFromWhereTheyLieAndReturnsThemOnArrival) {
    BufferPool pool(mib);
    const BufferRef first = pool.copy_of(bytes_of(std::string(10'000, 'a')));
    const BufferRef second = pool.copy_of(bytes_of(std::string(10'000, 'b')));
    SendBuffer buffer(window_bytes_min);
    buffer.write(bytes_of("<"));
    buffer.lend(first->bytes().first(9'999), first);
    buffer.lend(first->bytes().last(1), first);
    buffer.write(bytes_of("|"));
    buffer.lend(second->bytes(), second);
    buffer.lend(first->bytes().first(2), first);
    EXPECT_EQ(buffer.take_unsent(mib), (Range{0, 20'004}));
    EXPECT_EQ(first->references, 2);

    std::array<std::byte, 8> spare{};
    EXPECT_EQ(buffer.bytes_at({9'001, 10'001}, {}).data(), first->data + 9'000);
    EXPECT_EQ(text_of(buffer.bytes_at({0, 3}, spare)), "<aa");
    EXPECT_EQ(text_of(buffer.bytes_at({9'999, 10'004}, spare)), "aa|bb");
    buffer.handle_progress(10'000, window_bytes_min);
    EXPECT_EQ(first->references, 2);
    buffer.handle_progress(10'001, window_bytes_min);
    EXPECT_EQ(first->references, 1);
    EXPECT_EQ(text_of(buffer.bytes_at({20'001, 20'004}, spare)), "baa");
    EXPECT_EQ(second->references, 2);
    buffer.return_loans();
    EXPECT_EQ(second->references, 1);
}

TEST(ReplayWindow, AgreesWithASetOfAllThatArrived) {
    std::mt19937_64 random;
    ReplayWindow window;
    std::set<std::uint64_t> arrived;
    for (int i = 0; i < 200'000; ++i) {
        const std::uint64_t end = arrived.empty() ? 0 : *arrived.rbegin() + 1;
        const std::uint64_t distance = random() % (std::uint64_t{2} << random() % 14);
        const std::uint64_t number =
            random() % 64 == 0 ? end + distance : end - std::min(end, distance);
        const bool is_fresh = !arrived.contains(number) && number + ReplayWindow::numbers >= end;
        ASSERT_EQ(window.is_fresh(number), is_fresh) << number << " before " << end;
        if (is_fresh) {
            window.add(number);
            arrived.insert(number);
        }
    }
}

std::vector<Range> reported_by(AckTracker& tracker) {
    std::array<std::byte, datagram_bytes_base> out;
    FrameWriter writer(out);
    tracker.write_ack({}, {}, writer);
    Frames packet;
    EXPECT_EQ(packet.parse(writer.bytes()), std::nullopt);
    std::vector<Range> ranges(packet.ack->range_count());
    for (std::size_t i = 0; i < ranges.size(); ++i) {
        ranges[i] = packet.ack->range(i);
    }
    return ranges;
}

TEST(AckTracker, JoinsRangesAndStopsRepeatingOldOnes) {
    AckTracker tracker;
    for (const std::uint64_t number : {1, 5, 3, 9, 4, 0}) {
        tracker.add({}, number);
    }
    for (int i = 0; i < 16; ++i) {
        EXPECT_EQ(reported_by(tracker), (std::vector<Range>{{9, 10}, {3, 6}, {0, 2}}));
    }
    EXPECT_EQ(reported_by(tracker), (std::vector<Range>{{9, 10}}));
    tracker.add({}, 2);
    EXPECT_EQ(reported_by(tracker), (std::vector<Range>{{9, 10}, {0, 6}}));

    for (std::uint64_t number = 100; number <= 1000; number += 2) {
        tracker.add({}, number);
    }
    const std::vector<Range> ranges = reported_by(tracker);
    EXPECT_EQ(ranges.size(), ack_ranges_max);
    EXPECT_EQ(ranges.front(), (Range{1000, 1001}));
}

TEST(Rtt, FollowsALongerRouteButNotTheHostsOwnQueue) {
    Rtt rtt;
    Time now;
    const auto sample_for = [&](Duration duration, Duration sample) {
        for (const Time end = now + duration; now < end; now += 100ms) {
            rtt.add_sample(now, sample, {});
        }
    };
    sample_for(1s, 30us);
    sample_for(11s, 1ms);
    EXPECT_EQ(rtt.min(), 1ms);
    EXPECT_EQ(rtt.of_path(), 30us);
    sample_for(11s, 50ms);
    EXPECT_EQ(rtt.min(), 50ms);
    EXPECT_EQ(rtt.of_path(), 50ms - host_delay_max);
}

TEST(SendBuffer, NeverTakesBackRoomThatItHasShown) {
    SendBuffer buffer(mib);
    buffer.allow_unsent(mib);
    EXPECT_EQ(buffer.writable(), SendBuffer::unsent_bytes_max);
    buffer.allow_unsent(0);
    EXPECT_EQ(buffer.writable(), SendBuffer::unsent_bytes_max);

    buffer.write(std::vector<std::byte>(buffer.writable()));
    buffer.take_unsent(kib);
    EXPECT_EQ(buffer.writable(), 0);
    buffer.handle_progress(0, mib);
    buffer.take_unsent(mib);
    EXPECT_EQ(buffer.writable(), SendBuffer::unsent_bytes_min);
}

} // namespace
} // namespace trunkline::nic::reliable
