#pragma once

#include "base/hash.hh"
#include "dataplane/match/value.hh"

namespace trunkline::dataplane::selector {

/// A hash that stands for a name, or for a name with a value. The index keeps nothing else, since
/// a collision only makes one more candidate for the interpreter.
using Key = std::uint64_t;

/// For `name = literal`, where `value` is either side once it has met the other. The literal's
/// type is part of it because that decides how a property is converted.
inline Key equality_key(Key name, Type literal_type, Value value) {
    const Key seed =
        mix(name, static_cast<Key>(literal_type) << 8U | static_cast<Key>(value.type()));
    if (value.is_text()) {
        return hash_of(value.text(), seed);
    }
    if (value.is_exact() || value.type() == Type::boolean) {
        return mix(seed, static_cast<Key>(value.exact()));
    }
    // Adding zero turns -0.0 into 0.0, which it equals.
    return mix(seed, value.is_number() ? std::bit_cast<Key>(value.approximate() + 0.0) : 0);
}

} // namespace trunkline::dataplane::selector
