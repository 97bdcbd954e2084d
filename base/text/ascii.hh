#pragma once

#include <algorithm>
#include <string_view>

namespace trunkline {

inline std::string_view trim(std::string_view text, std::string_view spaces = " \t") {
    text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
    return text.substr(0, text.find_last_not_of(spaces) + 1);
}

/// Unlike std::tolower(), it is the same in every locale.
inline char to_lower(char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

inline bool equals_in_any_case(std::string_view left, std::string_view right) {
    return std::ranges::equal(left, right, {}, to_lower, to_lower);
}

} // namespace trunkline
