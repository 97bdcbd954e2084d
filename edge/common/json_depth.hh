#pragma once

#include <string_view>

namespace trunkline::edge {

/// Copying and writing JSON recurse, so a text from outside is checked with this before it is
/// parsed.
inline bool is_shallow_json(std::string_view text) {
    constexpr int depth_max = 32;
    int depth = 0;
    bool is_in_string = false;
    for (std::size_t at = 0; at < text.size() && depth <= depth_max; ++at) {
        const char c = text[at];
        if (is_in_string) {
            at += c == '\\' ? 1 : 0;
        } else {
            depth += (c == '[' || c == '{' ? 1 : 0) - (c == ']' || c == '}' ? 1 : 0);
        }
        is_in_string ^= c == '"';
    }
    return depth <= depth_max;
}

} // namespace trunkline::edge
