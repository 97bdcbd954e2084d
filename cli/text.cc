#include "cli/text.hh"

#include <boost/locale/utf.hpp>
#include <openssl/evp.h>

#include <cstdio>

namespace trunkline::cli {
namespace {

namespace utf = boost::locale::utf;

bool is_character(utf::code_point decoded) {
    return decoded != utf::illegal && decoded != utf::incomplete;
}

} // namespace

bool is_utf8(std::string_view text) {
    for (const char* next = text.begin(); next != text.end();) {
        if (!is_character(utf::utf_traits<char>::decode(next, text.end()))) {
            return false;
        }
    }
    return true;
}

void tell(std::string_view line) {
    std::fputs(printable(line).append("\n").c_str(), stderr);
}

std::string base64(std::string_view bytes) {
    std::string encoded((bytes.size() + 2) / 3 * 4, '\0');
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                    reinterpret_cast<const unsigned char*>(bytes.data()),
                    static_cast<int>(bytes.size()));
    return encoded;
}

} // namespace trunkline::cli
