#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace trunkline::wire {

inline constexpr std::size_t topic_bytes_max = 255;
inline constexpr std::size_t shards_max = 256;
inline constexpr std::string_view global_topic = "global.event";

/// What is wrong with a topic's name, or empty if nothing is.
std::string_view topic_error(std::string_view topic);

/// The k of `global.event.k`. Such a name is a view of `global.event`, and no frame carries it.
std::optional<std::uint32_t> shard_in_topic(std::string_view topic);

/// Java's String.hashCode() of a UTF-8 key, so that a key has the shard that Cresco gives it.
/// Throws std::invalid_argument if the key is not UTF-8.
std::int32_t hash_shard_key(std::string_view key);
std::optional<std::int32_t> try_hash_shard_key(std::string_view key);

/// Java's Math.floorMod.
inline std::uint16_t shard_of(std::int32_t key_hash, std::uint16_t shards) {
    // Every frame passes here, and a division costs more than the rest of its way into a batch.
    if ((shards & (shards - 1)) == 0) {
        return static_cast<std::uint16_t>(key_hash & (shards - 1));
    }
    const std::int32_t remainder = key_hash % shards;
    return static_cast<std::uint16_t>(remainder < 0 ? remainder + shards : remainder);
}

/// One or two bits that stand for a topic in a summary of several.
std::uint64_t topic_bits(std::string_view topic);

/// How far a topic's frames travel.
enum class Scope : std::uint8_t { gateway, region, global };
Scope scope_of(std::string_view topic);

} // namespace trunkline::wire
