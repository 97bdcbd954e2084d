#include "tls/secret.hh"

#include <openssl/crypto.h>

namespace trunkline::tls {

bool is_same_secret(std::string_view given, std::string_view secret) {
    return given.size() == secret.size() &&
           CRYPTO_memcmp(given.data(), secret.data(), secret.size()) == 0;
}

} // namespace trunkline::tls
