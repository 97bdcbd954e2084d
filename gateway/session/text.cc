#include "gateway/session/text.hh"

#include <boost/locale/utf.hpp>

namespace trunkline::gateway {
namespace {

namespace utf = boost::locale::utf;
using Utf8 = utf::utf_traits<char>;
using Utf16 = utf::utf_traits<char16_t>;

constexpr utf::code_point replacement_character = 0xfffd;
constexpr std::size_t block_bytes = 64;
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

/// One half of a surrogate pair, if `text` starts with it; `first` is the lowest of its kind.
std::optional<char16_t> take_surrogate(Body& text, char16_t first) {
    if (text.size() < 3 || static_cast<unsigned char>(*text) != surrogate_lead) {
        return std::nullopt;
    }
    text.advance(1);
    const auto middle = static_cast<unsigned char>(*text++);
    const auto last = static_cast<unsigned char>(*text++);
    const auto unit = static_cast<char16_t>(0xd000U | (middle & 0x3fU) << 6U | (last & 0x3fU));
    const bool is_sound =
        Utf8::is_trail(static_cast<char>(middle)) && Utf8::is_trail(static_cast<char>(last));
    return is_sound && (unit & 0xfc00U) == first ? std::optional(unit) : std::nullopt;
}

/// Moves past either half of a surrogate pair, if one is next.
template <typename Iterator>
bool skip_half_pair(Iterator& next, Iterator end) {
    Iterator rest = next;
    const auto takes = [&](unsigned low, unsigned high) {
        const unsigned byte = rest == end ? 0 : static_cast<unsigned char>(*rest++);
        return byte >= low && byte <= high;
    };
    const bool is_half =
        takes(surrogate_lead, surrogate_lead) && takes(0xa0, 0xbf) && takes(0x80, 0xbf);
    next = is_half ? rest : next;
    return is_half;
}

/// The character, if `text` starts with one that Java writes in its own way.
std::optional<utf::code_point> take_modified(Body& text) {
    Body rest = text;
    std::optional<utf::code_point> character;
    if (static_cast<unsigned char>(*text) == long_nul_lead) {
        rest.advance(1);
        if (!rest.empty() && *rest == '\x80') {
            character = 0;
            rest.advance(1);
        }
    } else if (const auto high = take_surrogate(rest, 0xd800)) {
        if (const auto low = take_surrogate(rest, 0xdc00)) {
            character = Utf16::combine_surrogate(*high, *low);
        }
    }
    text = character ? rest : text;
    return character;
}

} // namespace

TextScan TextScan::of_whole(Body body) {
    TextScan scan(body);
    while (!scan.is_done()) {
        scan.advance();
    }
    return scan;
}

// Without a branch in the loop, so that the compiler makes it a few vector instructions.
bool TextScan::count_ascii(std::span<const char> block) {
    unsigned char all = 0;
    unsigned char nuls = 0;
    unsigned char escapes = 0;
    for (const unsigned char c : block.first<block_bytes>()) {
        all |= c;
        nuls += static_cast<unsigned char>(c == 0);
        escapes += static_cast<unsigned char>(c < ' ') + static_cast<unsigned char>(c == '"') +
                   static_cast<unsigned char>(c == '\\');
    }
    if (all < 0x80) {
        nuls_ += nuls;
        json_escapes_ += escapes;
    }
    return all < 0x80;
}

template <typename Iterator>
void TextScan::count_character(Iterator& next, Iterator end) {
    if (static_cast<unsigned char>(*next) == surrogate_lead && skip_half_pair(next, end)) {
        has_half_pairs_ = true;
        return;
    }
    const utf::code_point character = Utf8::decode(next, end);
    is_utf8_ &= is_character(character);
    nuls_ += character == 0 ? 1 : 0;
    json_escapes_ += is_changed(character, Coding::json) ? 1 : 0;
    surrogate_pairs_ += character > 0xffff ? 1 : 0;
}

std::size_t TextScan::advance() {
    const std::string_view text = text_of(rest_.part());
    const char* next = text.begin();
    while (is_utf8_ &&
           static_cast<std::size_t>(text.end() - next) >= block_bytes + Utf8::max_width) {
        const char* const block_end = next + block_bytes;
        if (count_ascii({next, block_end})) {
            next = block_end;
        }
        while (next < block_end) {
            count_character(next, text.end());
        }
    }
    // The last character may go on in the next buffer.
    const std::size_t size_after = rest_.size() - text.size();
    for (rest_.advance(next - text.begin()); is_utf8_ && rest_.size() > size_after;) {
        count_character(rest_, Body());
    }
    rest_ = is_utf8_ ? rest_ : Body();
    return text.size();
}

std::size_t TextScan::size_in(Coding coding) const {
    if (coding == Coding::json) {
        return size_ + 5 * json_escapes_;
    }
    return coding == Coding::modified_utf8 ? size_ + nuls_ + 2 * surrogate_pairs_ : size_;
}

std::size_t Recoder::unchanged_bytes() const {
    const std::string_view text = text_of(body_.part());
    const char* sound = text.begin();
    for (const char* next = sound; next != text.end(); sound = next) {
        const utf::code_point character = Utf8::decode(next, text.end());
        if (!is_character(character) || is_changed(character, coding_)) {
            break;
        }
    }
    return sound - text.begin();
}

// Also for a character that only straddles two buffers.
Bytes Recoder::recode_character() {
    Body rest = body_;
    if (coding_ == Coding::modified_utf8 && skip_half_pair(rest, Body())) {
        std::generate_n(character_.begin(), 3, [this] { return *body_++; });
        return bytes_of({character_.data(), 3});
    }
    utf::code_point character = Utf8::decode(rest, Body());
    if (is_character(character)) {
        body_ = rest;
    } else {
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

std::size_t Normaliser::advance() {
    const Body part(unread_.part());
    if (unread_ == unwritten_ && !part.contains(long_nul_lead) && !part.contains(surrogate_lead)) {
        unread_.advance(part.size());
        unwritten_ = unread_;
        return part.size();
    }
    for (const std::size_t size_after = unread_.size() - part.size();
         unread_.size() > size_after;) {
        if (const auto character = take_modified(unread_)) {
            unwritten_ = Utf8::encode(*character, unwritten_);
        } else {
            *unwritten_++ = *unread_++;
        }
    }
    return part.size();
}

} // namespace trunkline::gateway
