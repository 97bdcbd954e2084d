#include "dataplane/runtime/batch.hh"

#include <gtest/gtest.h>

#include <vector>

namespace trunkline::dataplane {
namespace {

class Batching : public testing::Test {
protected:
    /// Returns where the frame starts.
    std::size_t add(const wire::FrameFields& fields, std::size_t body_bytes) {
        const std::size_t start = bytes.size();
        bytes.resize(start + fields.head_bytes() + body_bytes);
        fields.write_head(bytes.data() + start, body_bytes);
        return start;
    }

    void add_alike(std::int32_t count) {
        for (std::int32_t key = 0; key < count; ++key) {
            add({.topic = "sensors.east", .key_hash = key}, 8);
        }
    }

    std::optional<Batch> batch() { return Batch::of(pool.copy_of(bytes)); }

    BufferPool pool{4 * mib};
    std::vector<std::byte> bytes;
};

TEST_F(Batching, CountsRunsOfLikeFramesAndThoseBetween) {
    add_alike(3);
    add({.topic = "sensors.east"}, 100);
    add_alike(2);
    const std::optional<Batch> counted = batch();
    ASSERT_TRUE(counted);
    EXPECT_EQ(counted->frames, 6U);
    EXPECT_EQ(counted->body_bytes, 140U);
    EXPECT_TRUE(counted->has_one_topic);
}

TEST_F(Batching, SeesAFrameThatDiffersOnlyInItsTopic) {
    add_alike(3);
    add({.topic = "sensors.west"}, 8);
    EXPECT_FALSE(batch()->has_one_topic);
}

TEST_F(Batching, SeesAFrameThatDiffersOnlyInAFlag) {
    add_alike(3);
    EXPECT_FALSE(batch()->is_traced);
    add({.topic = "sensors.east", .traced = true}, 8);
    EXPECT_TRUE(batch()->is_traced);
}

TEST_F(Batching, RefusesAMalformedFrameAmongLikeOnes) {
    add_alike(3);
    const std::size_t start = add({.topic = "sensors.east"}, 8);
    bytes[start + offsetof(wire::FrameHeader, priority)] = std::byte{wire::priority_max + 1};
    EXPECT_FALSE(batch());
}

TEST_F(Batching, RefusesALastFrameThatIsCutAnywhere) {
    add_alike(3);
    const std::size_t start = add({.topic = "sensors.east"}, 8);
    for (bytes.pop_back(); bytes.size() > start; bytes.pop_back()) {
        EXPECT_FALSE(batch()) << bytes.size();
    }
    EXPECT_EQ(batch()->frames, 3U);
}

} // namespace
} // namespace trunkline::dataplane
