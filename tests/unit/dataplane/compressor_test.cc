#include "dataplane/forward/compressor.hh"
#include "wire/bundle.hh"

#include <gtest/gtest.h>

#include <random>

namespace trunkline::dataplane {
namespace {

TEST(Compressor, RestoresEverySizeAndLeavesAloneWhatWouldNotGain) {
    Compressor compressor;
    std::mt19937 random(1);
    for (const std::size_t size : {200 * std::size_t{1}, 5 * kib, wire::payload_bytes_max}) {
        std::vector<std::byte> payload(size);
        std::ranges::generate(payload, [&] { return static_cast<std::byte>(random()); });
        EXPECT_TRUE(compressor.compress(payload).empty());
        std::ranges::generate(payload, [&] { return static_cast<std::byte>(random() % 4); });
        const Bytes compressed = compressor.compress(payload);
        ASSERT_EQ(Compressor::expanded_size(compressed), size);
        std::vector<std::byte> restored(size);
        ASSERT_TRUE(compressor.expand(compressed, restored));
        EXPECT_EQ(restored, payload);
        EXPECT_EQ(Compressor::expanded_size(compressed.first(compressed.size() - 1)), std::nullopt);
    }
}

TEST(Compressor, RefusesWhatWouldExpandPastABundle) {
    Compressor compressor;
    const std::vector<std::byte> zeros(wire::payload_bytes_max + 1);
    const Bytes compressed = compressor.compress(zeros);
    ASSERT_FALSE(compressed.empty());
    EXPECT_EQ(Compressor::expanded_size(compressed), std::nullopt);
    EXPECT_EQ(Compressor::expanded_size({}), std::nullopt);
}

} // namespace
} // namespace trunkline::dataplane
