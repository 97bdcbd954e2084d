#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trunkline::text {

inline constexpr std::string_view spaces = " \t\r\n";

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);

/// The trimmed parts between any of `separators`, empty ones included.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// The longest prefix made of ASCII letters, digits and `punctuation`.
std::string_view leading_name(std::string_view text, std::string_view punctuation);
bool is_name(std::string_view text, std::string_view punctuation);

/// A user's text made fit for one line of a log: control characters escaped, the length bounded.
std::string printable(std::string_view text);

/// How many characters must be added, removed or replaced to turn one text into the other.
std::size_t edit_distance(std::string_view from, std::string_view to);

} // namespace trunkline::text
