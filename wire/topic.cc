#include "wire/topic.hh"
#include "base/hash.hh"

#include <boost/locale/utf.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <stdexcept>

namespace trunkline::wire {

std::string_view topic_error(std::string_view topic) {
    if (topic.empty() || topic.size() > topic_bytes_max) {
        return "a topic's name must have 1 to 255 bytes";
    }
    if (std::ranges::any_of(topic, [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
        return "a topic's name cannot hold control characters";
    }
    if (std::ranges::any_of(topic, [](char c) { return c == '*' || c == '>' || c == ','; })) {
        return "this name can hold no wildcards or lists: '*', '>' and ',' are for subscriptions";
    }
    return {};
}

std::optional<std::uint32_t> shard_in_topic(std::string_view topic) {
    const std::size_t dot = global_topic.size();
    if (!topic.starts_with(global_topic) || topic.size() <= dot + 1 || topic[dot] != '.') {
        return std::nullopt;
    }
    // A number too large to parse leaves this value, which no gateway has as a shard.
    std::uint32_t shard = std::numeric_limits<std::uint32_t>::max();
    if (std::from_chars(topic.begin() + dot + 1, topic.end(), shard).ptr != topic.end()) {
        return std::nullopt;
    }
    return shard;
}

std::int32_t hash_shard_key(std::string_view key) {
    if (const std::optional<std::int32_t> hash = try_hash_shard_key(key)) {
        return *hash;
    }
    throw std::invalid_argument("a shard key must be UTF-8");
}

std::optional<std::int32_t> try_hash_shard_key(std::string_view key) {
    namespace utf = boost::locale::utf;
    std::uint32_t hash = 0;
    for (const char* next = key.begin(); next != key.end();) {
        if (const auto byte = static_cast<unsigned char>(*next); byte < 0x80) {
            hash = 31 * hash + byte;
            ++next;
            continue;
        }
        const utf::code_point character = utf::utf_traits<char>::decode(next, key.end());
        if (character == utf::illegal || character == utf::incomplete) {
            return std::nullopt;
        }
        std::array<char16_t, 2> units{};
        std::for_each(units.begin(), utf::utf_traits<char16_t>::encode(character, units.begin()),
                      [&](char16_t unit) { hash = 31 * hash + unit; });
    }
    return static_cast<std::int32_t>(hash);
}

std::uint64_t topic_bits(std::string_view topic) {
    const std::uint64_t hash = hash_of(topic);
    const auto bit = [](std::uint64_t index) { return std::uint64_t{1} << (index % 64); };
    return bit(hash) | bit(hash / 64);
}

Scope scope_of(std::string_view topic) {
    if (topic == "agent.event") {
        return Scope::gateway;
    }
    return topic == "region.event" ? Scope::region : Scope::global;
}

} // namespace trunkline::wire
