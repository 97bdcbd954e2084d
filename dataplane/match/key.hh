#pragma once

#include "dataplane/match/value.hh"

namespace trunkline::dataplane::selector {

/// A hash that stands for a name, or for a name with a value. The index keeps nothing else, since
/// a collision only makes one more candidate for the interpreter.
using Key = std::uint64_t;

inline Key mix(Key key, std::uint64_t word) {
    const auto product = static_cast<unsigned __int128>(key ^ word) * 0x9e3779b97f4a7c15U;
    return static_cast<Key>(product) ^ static_cast<Key>(product >> 64U);
}

/// Names and values are short, and for those this takes a few loads where std::hash takes a call
/// and a loop over bytes.
inline Key key_of(std::string_view text, Key seed = 0) {
    const std::byte* bytes = bytes_of(text).data();
    const std::size_t size = text.size();
    Key key = mix(seed, size);
    if (size >= 8) {
        for (std::size_t offset = 0; offset + 8 < size; offset += 8) {
            key = mix(key, load<std::uint64_t>(bytes + offset));
        }
        return mix(key, load<std::uint64_t>(bytes + size - 8));
    }
    if (size >= 4) {
        return mix(key,
                   Key{load<std::uint32_t>(bytes)} << 32U | load<std::uint32_t>(bytes + size - 4));
    }
    if (size == 0) {
        return key;
    }
    return mix(key, std::to_integer<Key>(bytes[0]) << 16U |
                        std::to_integer<Key>(bytes[size / 2]) << 8U |
                        std::to_integer<Key>(bytes[size - 1]));
}

/// For `name = literal`, where `value` is either side once it has met the other. The literal's
/// type is part of it because that decides how a property is converted.
inline Key equality_key(Key name, Type literal_type, Value value) {
    const Key seed =
        mix(name, static_cast<Key>(literal_type) << 8U | static_cast<Key>(value.type()));
    if (value.is_text()) {
        return key_of(value.text(), seed);
    }
    if (value.is_exact() || value.type() == Type::boolean) {
        return mix(seed, static_cast<Key>(value.exact()));
    }
    // Adding zero turns -0.0 into 0.0, which it equals.
    return mix(seed, value.is_number() ? std::bit_cast<Key>(value.approximate() + 0.0) : 0);
}

} // namespace trunkline::dataplane::selector
