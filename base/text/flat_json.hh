#pragma once

// Cresco's requests and answers are flat JSON objects of strings. This allocates, so it is not for
// workers.

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace trunkline {

using Fields = std::map<std::string, std::string>;

/// Copying and writing JSON recurse, so a text from outside is checked with this before it is
/// parsed.
bool is_shallow_json(std::string_view text);

/// What becomes of a member that is an object or an array.
enum class Nested : std::uint8_t { kept, refused };

/// Nothing, unless the text is an object. Nulls are left out, and any other value that is no string
/// is kept as its JSON. A refusal is std::invalid_argument.
std::optional<Fields> parse_fields(std::string_view text, Nested nested = Nested::kept);

std::string to_json(const Fields& fields);

/// Empty if it is not there.
std::string value_in(const Fields& fields, const std::string& name);

} // namespace trunkline
