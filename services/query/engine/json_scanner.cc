#include "services/query/engine/json_scanner.hh"

#include "base/text/utf8.hh"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>

namespace trunkline::gateway::query {
namespace {

constexpr char32_t replacement_character = 0xfffd;

/// Programs in C often send a text's closing zero too.
bool is_json_space(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == '\0';
}

/// The offset of the quote that closes the string which opens at `at`, or one beyond the text.
std::size_t closing_quote(std::string_view text, std::size_t at) {
    for (++at; at < text.size() && text[at] != '"';) {
        at += text[at] == '\\' ? 2 : 1;
    }
    return at;
}

void append_character(std::string& text, char32_t character) {
    namespace utf = boost::locale::utf;
    utf::utf_traits<char>::encode(utf::is_valid_codepoint(character) ? character
                                                                     : replacement_character,
                                  std::back_inserter(text));
}

/// Of a \uXXXX at the start.
std::optional<char32_t> code_unit(std::string_view text) {
    std::uint16_t unit = 0;
    const bool is_one = text.size() >= 6 && text.starts_with("\\u") &&
                        std::from_chars(&text[2], text.data() + 6, unit, 16).ptr == text.data() + 6;
    return is_one ? std::optional<char32_t>(unit) : std::nullopt;
}

/// Returns the size of the escape that `rest` starts with, or 0 if there is no such escape.
std::size_t append_escaped(std::string& text, std::string_view rest) {
    constexpr std::string_view letters = "\"\\/bfnrt";
    constexpr std::string_view meanings = "\"\\/\b\f\n\r\t";
    if (const std::size_t index = rest.size() > 1 ? letters.find(rest[1]) : letters.npos;
        index != letters.npos) {
        text += meanings[index];
        return 2;
    }
    const std::optional<char32_t> first = code_unit(rest);
    if (!first) {
        return 0;
    }
    const char32_t second = code_unit(rest.substr(6)).value_or(0);
    const bool is_pair = (*first & 0xfc00U) == 0xd800 && (second & 0xfc00U) == 0xdc00;
    append_character(text,
                     is_pair ? 0x10000 + ((*first & 0x3ffU) << 10U) + (second & 0x3ffU) : *first);
    return is_pair ? 12 : 6;
}

} // namespace

std::string_view JsonScanner::cut(std::size_t bytes) {
    const std::string_view front = rest_.substr(0, bytes);
    rest_.remove_prefix(front.size());
    return front;
}

std::string_view JsonScanner::rest() {
    cut(std::ranges::find_if_not(rest_, is_json_space) - rest_.begin());
    return rest_;
}

bool JsonScanner::take(char mark) {
    return rest().starts_with(mark) && !cut(1).empty();
}

std::string_view JsonScanner::line() {
    return cut(rest().find('\n'));
}

std::string_view JsonScanner::value() {
    if (rest().starts_with('"')) {
        return cut(closing_quote(rest_, 0) + 1);
    }
    if (!rest_.starts_with('{') && !rest_.starts_with('[')) {
        const auto ends_word = [](char c) {
            return is_json_space(c) || std::string_view(",:{}[]\"").find(c) != std::string::npos;
        };
        return cut(std::ranges::find_if(rest_, ends_word) - rest_.begin());
    }
    std::size_t at = 0;
    for (std::size_t depth = 0; at < rest_.size(); ++at) {
        const char c = rest_[at];
        if (c == '"') {
            at = closing_quote(rest_, at);
        } else if (c == '{' || c == '[') {
            ++depth;
        } else if ((c == '}' || c == ']') && --depth == 0) {
            break;
        }
    }
    return cut(at + 1);
}

std::string well_formed(std::string_view text) {
    std::string mended;
    while (!text.empty()) {
        const std::size_t sound = well_formed_bytes(text);
        mended.append(text.substr(0, sound));
        if (sound < text.size()) {
            append_character(mended, replacement_character);
        }
        text.remove_prefix(std::min(sound + 1, text.size()));
    }
    return mended;
}

bool unquote(std::string_view string, std::string& text) {
    text.clear();
    std::string_view rest = string.substr(1, string.size() - 2);
    for (std::size_t escape = 0; (escape = rest.find('\\')) != rest.npos;) {
        text += well_formed(rest.substr(0, escape));
        const std::size_t bytes = append_escaped(text, rest.substr(escape));
        if (bytes == 0) {
            return false;
        }
        rest.remove_prefix(escape + bytes);
    }
    text += well_formed(rest);
    return true;
}

} // namespace trunkline::gateway::query
