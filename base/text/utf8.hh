#pragma once

#include <boost/locale/utf.hpp>

#include <string_view>

namespace trunkline {

/// The size of the character that `text`, which is not empty, starts with. A byte that starts no
/// well-formed sequence is a character by itself.
inline std::size_t character_bytes(std::string_view text) {
    namespace utf = boost::locale::utf;
    const char* next = text.begin();
    const utf::code_point decoded = utf::utf_traits<char>::decode(next, text.end());
    return decoded == utf::illegal || decoded == utf::incomplete ? 1 : next - text.begin();
}

inline std::size_t count_characters(std::string_view text) {
    std::size_t count = 0;
    for (; !text.empty(); text.remove_prefix(character_bytes(text))) {
        ++count;
    }
    return count;
}

/// The size of the longest start of `text` that is UTF-8.
inline std::size_t well_formed_bytes(std::string_view text) {
    std::size_t offset = 0;
    while (offset < text.size()) {
        const std::size_t size = character_bytes(text.substr(offset));
        if (size == 1 && static_cast<unsigned char>(text[offset]) >= 0x80) {
            break;
        }
        offset += size;
    }
    return offset;
}

inline bool is_utf8(std::string_view text) {
    return well_formed_bytes(text) == text.size();
}

inline std::string_view without_byte_order_mark(std::string_view text) {
    constexpr std::string_view mark = "\xef\xbb\xbf";
    return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

} // namespace trunkline
