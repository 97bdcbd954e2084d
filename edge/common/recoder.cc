#include "edge/common/recoder.hh"

#include <boost/locale/utf.hpp>

namespace trunkline::edge {
namespace {

namespace utf = boost::locale::utf;
using Utf8 = utf::utf_traits<char>;
using Utf16 = utf::utf_traits<char16_t>;

constexpr utf::code_point replacement_character = 0xfffd;
constexpr unsigned char long_nul_lead = 0xc0;
constexpr unsigned char surrogate_lead = 0xed;

bool is_character(utf::code_point decoded) {
    return decoded != utf::illegal && decoded != utf::incomplete;
}

bool is_changed(utf::code_point character, Coding coding) {
    if (coding == Coding::json) {
        return character < ' ' || character == '"' || character == '\\';
    }
    return coding == Coding::modified_utf8 && (character == 0 || character > 0xffff);
}

/// Without a branch, so that the compiler makes it a few vector instructions.
bool is_plain_block(std::span<const char, 32> block, Coding coding) {
    const bool is_json = coding == Coding::json;
    const signed char lowest = is_json ? ' ' : 1;
    const char quote = is_json ? '"' : '\0';
    const char backslash = is_json ? '\\' : '\0';
    unsigned char special = 0;
    for (const char c : block) {
        special |= static_cast<unsigned char>(static_cast<signed char>(c) < lowest) |
                   static_cast<unsigned char>(c == quote) |
                   static_cast<unsigned char>(c == backslash);
    }
    return special == 0;
}

/// One half of a surrogate pair, if `text` starts with it; `first` is the lowest of its kind.
std::optional<char16_t> take_surrogate(Body& text, char16_t first) {
    if (text.size() < 3 || static_cast<unsigned char>(*text++) != surrogate_lead) {
        return std::nullopt;
    }
    const auto middle = static_cast<unsigned char>(*text++);
    const auto last = static_cast<unsigned char>(*text++);
    const auto unit = static_cast<char16_t>(0xd000U | (middle & 0x3fU) << 6U | (last & 0x3fU));
    const bool is_sound =
        Utf8::is_trail(static_cast<char>(middle)) && Utf8::is_trail(static_cast<char>(last));
    return is_sound && (unit & 0xfc00U) == first ? std::optional(unit) : std::nullopt;
}

/// The character, if `text` starts with one that Java writes in its own way.
std::optional<utf::code_point> take_modified(Body& text) {
    Body rest = text;
    std::optional<utf::code_point> character;
    if (static_cast<unsigned char>(*text) == long_nul_lead) {
        rest++;
        character = !rest.empty() && *rest++ == '\x80' ? std::optional(0U) : std::nullopt;
    } else if (const auto high = take_surrogate(rest, 0xd800)) {
        if (const auto low = take_surrogate(rest, 0xdc00)) {
            character = Utf16::combine_surrogate(*high, *low);
        }
    }
    text = character ? rest : text;
    return character;
}

} // namespace

std::size_t Recoder::unchanged_bytes() const {
    const std::string_view text = text_of(body_.part());
    const char* sound = text.begin();
    while (sound != text.end()) {
        const std::span<const char> rest(sound, text.end());
        if (rest.size() >= 32 && is_plain_block(rest.first<32>(), coding_)) {
            sound += 32;
            continue;
        }
        const char* const block_end = sound + std::min<std::size_t>(rest.size(), 32);
        for (const char* next = sound; sound < block_end; sound = next) {
            const utf::code_point character = Utf8::decode(next, text.end());
            if (!is_character(character) || is_changed(character, coding_)) {
                return sound - text.begin();
            }
        }
    }
    return text.size();
}

// Also for a character that only straddles two buffers.
Bytes Recoder::recode_character() {
    Body rest = body_;
    utf::code_point character = Utf8::decode(rest, Body());
    if (is_character(character)) {
        body_ = rest;
    } else {
        is_utf8_ = false;
        character = replacement_character;
        body_.advance(1);
    }
    char* end = character_.data();
    if (!is_changed(character, coding_)) {
        end = Utf8::encode(character, end);
    } else if (coding_ == Coding::json) {
        constexpr std::string_view digits = "0123456789abcdef";
        character_ = {'\\', 'u', '0', '0', digits[character / 16], digits[character % 16]};
        end = character_.end();
    } else if (character == 0) {
        end = std::ranges::copy(std::string_view("\xc0\x80"), end).out;
    } else {
        std::array<char16_t, 2> surrogates{};
        Utf16::encode(character, surrogates.begin());
        end = Utf8::encode(surrogates[1], Utf8::encode(surrogates[0], end));
    }
    return bytes_of({character_.data(), end});
}

Bytes Recoder::next() {
    const std::size_t count = coding_ == Coding::bytes ? body_.part().size() : unchanged_bytes();
    if (count == 0 && !body_.empty()) {
        return recode_character();
    }
    const Bytes piece = body_.part().first(count);
    body_.advance(count);
    return piece;
}

Recoder::Measure Recoder::measure() const {
    Recoder trial = *this;
    std::size_t size = 0;
    for (Bytes piece = trial.next(); !piece.empty(); piece = trial.next()) {
        size += piece.size();
    }
    return {size, trial.is_utf8_};
}

std::size_t from_modified_utf8(Body text) {
    const std::size_t size = text.size();
    if (!text.contains(long_nul_lead) && !text.contains(surrogate_lead)) {
        return size;
    }
    Body written = text;
    while (!text.empty()) {
        if (const auto character = take_modified(text)) {
            written = Utf8::encode(*character, written);
        } else {
            *written++ = *text++;
        }
    }
    return size - written.size();
}

} // namespace trunkline::edge
