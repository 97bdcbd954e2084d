#pragma once

#include <openssl/evp.h>

#include <optional>
#include <string>

namespace trunkline {

inline std::string to_base64(std::string_view bytes) {
    std::string text((bytes.size() + 2) / 3 * 4, '\0');
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                    reinterpret_cast<const unsigned char*>(bytes.data()),
                    static_cast<int>(bytes.size()));
    return text;
}

inline std::optional<std::string> from_base64(std::string_view text) {
    std::string bytes(text.size(), '\0');
    const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                     reinterpret_cast<const unsigned char*>(text.data()),
                                     static_cast<int>(text.size()));
    // OpenSSL turns the padding into bytes too.
    const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
    return size >= 0 ? std::optional(bytes.substr(0, size - padding)) : std::nullopt;
}

} // namespace trunkline
