#include "base/text/printable.hh"

#include <boost/locale/utf.hpp>

namespace trunkline {
namespace {

bool is_inert(boost::locale::utf::code_point c) {
    const bool is_control = c < 0x20 || (c >= 0x7f && c < 0xa0);
    const bool breaks_or_turns = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return boost::locale::utf::is_valid_codepoint(c) && !is_control && !breaks_or_turns;
}

} // namespace

std::string hex_escape(unsigned char byte) {
    constexpr std::string_view digits = "0123456789abcdef";
    return {'\\', 'x', digits[byte / 16], digits[byte % 16]};
}

std::string printable(std::string_view text) {
    std::string shown;
    for (const char* next = text.begin(); next != text.end();) {
        const char* start = next;
        if (is_inert(boost::locale::utf::utf_traits<char>::decode(next, text.end()))) {
            shown.append(start, next);
        } else {
            shown.append(hex_escape(*start));
            next = start + 1;
        }
    }
    return shown;
}

} // namespace trunkline
