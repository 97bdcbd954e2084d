#pragma once

// The implementations that make_aead() chooses from.

#include "cipher/aead.hh"

namespace trunkline::cipher {

/// Throws std::runtime_error if OpenSSL's configuration forbids the suite.
std::unique_ptr<Aead> make_openssl_aead(Suite suite);

/// Null for ChaCha20, and if ipsec_mb_name() is empty.
std::unique_ptr<Aead> make_ipsec_mb_aead(Suite suite);

/// With the instructions that it uses. Empty on a processor that is not amd64, or lacks AES-NI,
/// and if the installed library is of another release than the build's.
std::string_view ipsec_mb_name();

} // namespace trunkline::cipher
