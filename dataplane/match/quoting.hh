#pragma once

// For code that writes selectors around texts which others have chosen.

#include <string>

namespace trunkline::dataplane::selector {

/// Appends the inside of a string literal, with '!' before each character that is in `escaped`.
/// `Text` is a std::string, or on a worker a FixedString.
template <typename Text>
void append_escaped(Text& to, std::string_view text, std::string_view escaped = {}) {
    for (const char& c : text) {
        to.append(c == '\'' ? "'" : escaped.find(c) != escaped.npos ? "!" : "");
        to.append(std::string_view(&c, 1));
    }
}

inline std::string string_literal(std::string_view text) {
    std::string literal = "'";
    append_escaped(literal, text);
    return literal + "'";
}

} // namespace trunkline::dataplane::selector
