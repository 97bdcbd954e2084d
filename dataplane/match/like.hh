#pragma once

#include <string>
#include <string_view>

namespace trunkline::dataplane::selector {

/// A compiled LIKE pattern is its text without escapes, and with these for the wildcards. UTF-8
/// uses neither byte.
inline constexpr char any_character = '\xfe';
inline constexpr char any_text = '\xff';
inline constexpr std::string_view wildcards = "\xfe\xff";

/// Both are UTF-8. `escape` is one character, or empty. The result is no longer than `pattern`.
std::string compile_like(std::string_view pattern, std::string_view escape);

/// `text` may be any bytes. Takes at most about compiled.size() * text.size() steps.
bool is_like(std::string_view text, std::string_view compiled);

} // namespace trunkline::dataplane::selector
