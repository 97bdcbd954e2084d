#include "edge/common/base64.hh"

#include <openssl/evp.h>

namespace trunkline::edge {
namespace {

std::optional<std::string> convert(decltype(EVP_EncodeBlock) block, std::string_view from) {
    std::string to(2 * from.size() + 4, '\0');
    const int size =
        block(reinterpret_cast<unsigned char*>(to.data()),
              reinterpret_cast<const unsigned char*>(from.data()), static_cast<int>(from.size()));
    return size >= 0 ? std::optional(to.substr(0, size)) : std::nullopt;
}

} // namespace

std::string to_base64(std::string_view bytes) {
    return *convert(EVP_EncodeBlock, bytes);
}

// OpenSSL turns the padding into bytes too.
std::optional<std::string> from_base64(std::string_view text) {
    std::optional<std::string> bytes = convert(EVP_DecodeBlock, text);
    if (bytes && !bytes->empty()) {
        bytes->resize(bytes->size() - (text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0));
    }
    return bytes;
}

} // namespace trunkline::edge
