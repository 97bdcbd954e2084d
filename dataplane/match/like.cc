#include "dataplane/match/like.hh"

#include "base/text/utf8.hh"

namespace trunkline::dataplane::selector {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

/// The first place from `start` on at which `next`, a byte of a pattern, can match. A literal there
/// starts a character, so where it is found the text does too.
std::size_t next_attempt(std::string_view text, std::size_t start, char next) {
    return next == any_character ? start : text.find(next, start);
}

} // namespace

std::string compile_like(std::string_view pattern, std::string_view escape) {
    const auto take = [&] {
        const std::string_view character = pattern.substr(0, character_bytes(pattern));
        pattern.remove_prefix(character.size());
        return character;
    };
    std::string compiled;
    while (!pattern.empty()) {
        const std::string_view character = take();
        if (character == escape) {
            const bool escapes =
                pattern.starts_with('%') || pattern.starts_with('_') || pattern.starts_with(escape);
            compiled += escapes ? take() : character;
        } else if (character == "_") {
            compiled += any_character;
        } else if (character != "%") {
            compiled += character;
        } else if (!compiled.ends_with(any_text)) {
            compiled += any_text;
        }
    }
    return compiled;
}

// Only the last '%' is ever lengthened: whatever a longer earlier one would allow, it allows too.
bool is_like(std::string_view text, std::string_view compiled) {
    std::size_t in_text = 0;
    std::size_t in_pattern = 0;
    std::size_t wildcard_end = 0;
    std::size_t after_wildcard = nowhere;
    while (in_text < text.size()) {
        const bool has_pattern = in_pattern < compiled.size();
        if (has_pattern && compiled[in_pattern] == any_text) {
            after_wildcard = ++in_pattern;
            if (after_wildcard == compiled.size()) {
                return true;
            }
            in_text = wildcard_end = next_attempt(text, in_text, compiled[after_wildcard]);
        } else if (has_pattern && compiled[in_pattern] == any_character) {
            in_text += character_bytes(text.substr(in_text));
            ++in_pattern;
        } else if (has_pattern && compiled[in_pattern] == text[in_text]) {
            ++in_text;
            ++in_pattern;
        } else if (after_wildcard == nowhere) {
            return false;
        } else {
            wildcard_end += character_bytes(text.substr(wildcard_end));
            in_text = wildcard_end = next_attempt(text, wildcard_end, compiled[after_wildcard]);
            in_pattern = after_wildcard;
        }
    }
    return compiled.find_first_not_of(any_text, in_pattern) == nowhere;
}

} // namespace trunkline::dataplane::selector
