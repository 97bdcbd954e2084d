#include "base/memory/buffer_pool.hh"
#include "wire/bundle.hh"

#include <gtest/gtest.h>

#include <random>

namespace trunkline::wire {
namespace {

TEST(BufferPool, NeverHandsOutMemoryTwiceAndGetsItAllBack) {
    BufferPool pool(16 * BufferPool::slab_bytes);
    std::mt19937 random(1);
    std::vector<std::pair<BufferRef, std::byte>> held;
    int refusals = 0;
    for (int step = 0; step < 5000; ++step) {
        const std::size_t size = 1 + (random() % BufferPool::capacity_max >> random() % 14);
        if (BufferRef buffer = pool.allocate(size)) {
            EXPECT_LE(buffer->capacity, std::max<std::size_t>(2 * size + 64, 480));
            std::memset(buffer->extend(size).data(), step, size);
            held.emplace_back(std::move(buffer), static_cast<std::byte>(step));
            continue;
        }
        ++refusals;
        std::ranges::shuffle(held, random);
        for (std::size_t keep = held.size() / 2; held.size() > keep; held.pop_back()) {
            ASSERT_EQ(held.back().first->bytes().front(), held.back().second);
            ASSERT_EQ(held.back().first->bytes().back(), held.back().second);
        }
    }
    EXPECT_GT(refusals, 10);
    held.clear();
    EXPECT_EQ(pool.used_bytes(), 0U);
}

TEST(BufferPool, APartOfAChainKeepsOnlyTheRestAlive) {
    BufferPool pool(4 * BufferPool::slab_bytes);
    EXPECT_FALSE(pool.allocate_chain(4 * payload_bytes_max + 1, payload_bytes_max));
    BufferRef head = pool.allocate_chain(4 * payload_bytes_max, payload_bytes_max);
    ASSERT_TRUE(head);
    head = head->next->next;
    EXPECT_EQ(pool.used_bytes(), 2 * BufferPool::slab_bytes);
}

std::vector<std::byte> header_of(std::span<const Leg> legs) {
    const Envelope envelope{BundleKind::data, 7, {.tenant = 8, .shard = 9}};
    std::vector<std::byte> header(header_bytes_for(envelope, legs));
    write_header(header, envelope, legs, 100);
    return header;
}

TEST(Bundle, ReadsLegsOfEarlierAndLaterVersions) {
    const std::array<std::uint64_t, 8> fields{1, 2, 3, 4, 5, 6, 7, 8};
    const std::array<RunId, 2> waypoints{21, 22};
    const std::array legs{
        Leg{11, std::as_bytes(std::span(fields).first(2))},
        Leg{12, std::as_bytes(std::span(fields)), std::as_bytes(std::span(waypoints))}};
    auto header = header_of(legs);
    header.resize(header.size() + 16); // What a later version may add.

    const auto view = BundleView::parse(header);
    ASSERT_TRUE(view);
    EXPECT_EQ(view->header().label(), (FlowLabel{8, 9}));
    std::vector<Leg> read;
    view->for_each_leg([&](const Leg& leg) { read.push_back(leg); });
    ASSERT_EQ(read.size(), 2U);
    EXPECT_EQ(read[0].read<DataFields>().oldest, 2U);
    EXPECT_EQ(read[0].read<DataFields>().first_frame, 0U);
    EXPECT_EQ(read[1].read<DataFields>().transmission, 4U);
    EXPECT_EQ(load<RunId>(read[1].waypoints.data() + sizeof(RunId)), 22U);
}

TEST(Bundle, RefusesACutHeaderAndStaysInsideAMutatedOne) {
    const DataFields fields{};
    const std::array legs{Leg{11, object_bytes(fields)}, Leg{12, object_bytes(fields)}};
    const auto header = header_of(legs);
    for (std::size_t size = 0; size < header.size(); ++size) {
        EXPECT_FALSE(BundleView::parse(Bytes(header).first(size))) << size;
    }
    std::mt19937 random(1);
    for (int round = 0; round < 20000; ++round) {
        auto mutated = header;
        mutated[random() % mutated.size()] = static_cast<std::byte>(random());
        if (const auto view = BundleView::parse(mutated)) {
            view->for_each_leg([&](const Leg& leg) {
                ASSERT_LE(leg.waypoints.data() + leg.waypoints.size(),
                          mutated.data() + mutated.size());
            });
        }
    }
}

} // namespace
} // namespace trunkline::wire
