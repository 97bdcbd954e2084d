#include "wire/frame.hh"
#include "wire/properties.hh"
#include "wire/topic.hh"

#include <gtest/gtest.h>

namespace trunkline::wire {
namespace {

std::vector<std::byte> encode(const FrameFields& fields, std::string_view body) {
    std::vector<std::byte> encoded(fields.head_bytes() + body.size());
    store(fields.write_head(encoded.data(), body.size()), bytes_of(body));
    return encoded;
}

TEST(Frame, KeepsEveryField) {
    const std::vector<Property> properties = {
        {"bool", true},   {"byte", std::int8_t{-3}},        {"short", std::int16_t{300}},
        {"int", -70000},  {"long", std::int64_t{1} << 40},  {"float", 1.5F},
        {"double", 2.25}, {"string", std::string_view("")}, {"untyped", Untyped{"7"}}};
    std::vector<std::byte> encoded_properties;
    for (const Property& property : properties) {
        append_property(encoded_properties, property);
    }
    const auto encoded = encode({"news", -7, encoded_properties, 1234, 9, true}, "body");

    const auto frame = Frame::parse(encoded);
    ASSERT_TRUE(frame);
    EXPECT_EQ(frame->size(), encoded.size());
    EXPECT_EQ(frame->topic(), "news");
    EXPECT_EQ(frame->key_hash(), -7);
    EXPECT_EQ(frame->expires_at_ms(), 1234U);
    EXPECT_EQ(frame->priority(), 9);
    EXPECT_TRUE(frame->is_text());
    EXPECT_EQ(text_of(frame->body()), "body");
    PropertyReader reader(frame->properties());
    for (const Property& property : properties) {
        EXPECT_TRUE(reader.next() == property) << property.name;
    }
    EXPECT_FALSE(reader.next());
    EXPECT_TRUE(reader.ok());
}

TEST(Frame, RefusesACutHeadAndLengthsThatDisagree) {
    auto encoded = encode({.topic = "news"}, "");
    for (std::size_t size = 0; size < encoded.size(); ++size) {
        EXPECT_FALSE(Frame::parse(Bytes(encoded).first(size)));
    }
    encoded[offsetof(FrameHeader, topic_bytes)] = std::byte{5};
    EXPECT_FALSE(Frame::parse(encoded));
}

TEST(Properties, SkipsUnknownTypesAndRefusesCutInput) {
    std::vector<std::byte> encoded;
    append_property(encoded, {"later", 1});
    encoded[0] = std::byte{200};
    append_property(encoded, {"known", 2});
    EXPECT_EQ(PropertyReader(encoded).next()->name, "known");
    encoded.pop_back();
    EXPECT_FALSE(are_valid_properties(encoded));
}

TEST(Topic, ShardsKeysAsJavaDoes) {
    EXPECT_EQ(hash_shard_key("sensor-stream"), -2005622541);
    EXPECT_EQ(shard_of(hash_shard_key("sensor-stream"), 4), 3);
    EXPECT_EQ(hash_shard_key("\u00e9"), 0xe9);
    EXPECT_EQ(hash_shard_key("\U0001F600"), 31 * 0xd83d + 0xde00);
    EXPECT_THROW(hash_shard_key("\xff"), std::invalid_argument);
}

TEST(Topic, GivesNegativeHashesTheirFloorModForEveryCountOfShards) {
    for (std::uint16_t shards = 1; shards <= shards_max; ++shards) {
        for (const std::int64_t hash : {INT32_MIN, -2005622541, -1, 0, 77, INT32_MAX}) {
            ASSERT_EQ(shard_of(static_cast<std::int32_t>(hash), shards),
                      (hash % shards + shards) % shards);
        }
    }
}

TEST(Topic, KnowsShardNames) {
    EXPECT_EQ(shard_in_topic("global.event.12"), 12U);
    EXPECT_GE(shard_in_topic("global.event.99999999999"), shards_max);
    for (const char* other :
         {"global.event", "global.event.", "global.event.1x", "global.events.1"}) {
        EXPECT_FALSE(shard_in_topic(other)) << other;
    }
}

TEST(Topic, RefusesWildcardsAndControlCharacters) {
    EXPECT_EQ(topic_error("prices.eu"), "");
    for (const char* bad : {"", "a.*", "a.>", "a\nb"}) {
        EXPECT_NE(topic_error(bad), "") << bad;
    }
}

TEST(Topics, DifferInAnyByteAtAnyLength) {
    for (std::size_t size = 1; size <= 40; ++size) {
        const std::string topic(size, 'a');
        EXPECT_TRUE(is_same_topic(topic, std::string(size, 'a')));
        EXPECT_FALSE(is_same_topic(topic, topic + 'a'));
        for (std::size_t place = 0; place < size; ++place) {
            EXPECT_FALSE(is_same_topic(topic, std::string(topic).replace(place, 1, "b")));
        }
    }
}

} // namespace
} // namespace trunkline::wire
