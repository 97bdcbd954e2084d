#pragma once

#include "base/hash.hh"
#include "wire/frame.hh"
#include "wire/properties.hh"

namespace trunkline::wire {

/// What a repeatable frame has in common with its repeats, or nothing for any other frame. The
/// start of the body counts, since some clients give all their messages one id.
inline std::optional<std::uint64_t> identity_of(const Frame& frame, std::uint64_t seed) {
    constexpr std::size_t body_bytes_hashed = 4 * kib;
    PropertyReader properties(frame.is_repeatable() ? frame.properties() : Bytes());
    while (const auto property = properties.next_encoded()) {
        if (property->name == message_id_property || property->name == identity_property) {
            const std::string_view start = text_of(frame.body()).substr(0, body_bytes_hashed);
            return hash_of(start, hash_of(text_of(property->value),
                                          hash_of(frame.topic(), mix(seed, frame.body_bytes()))));
        }
    }
    return std::nullopt;
}

} // namespace trunkline::wire
