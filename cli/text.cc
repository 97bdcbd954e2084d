#include "cli/text.hh"

#include <openssl/evp.h>

#include <cstdio>

namespace trunkline::cli {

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
