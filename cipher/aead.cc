#include "cipher/engines.hh"

namespace trunkline::cipher {

std::unique_ptr<Aead> make_aead(Suite suite) {
    std::unique_ptr<Aead> aead = make_ipsec_mb_aead(suite);
    return aead ? std::move(aead) : make_openssl_aead(suite);
}

std::string_view engine_name() {
    return ipsec_mb_name().empty() ? "OpenSSL" : ipsec_mb_name();
}

} // namespace trunkline::cipher
