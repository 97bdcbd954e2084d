#include "tls/random.hh"

#include "tls/openssl.hh"

#include <openssl/rand.h>

namespace trunkline::tls {

std::uint64_t random_u64() {
    std::uint64_t value = 0;
    require(RAND_bytes(reinterpret_cast<unsigned char*>(&value), sizeof value),
            "cannot get random bytes");
    return value;
}

} // namespace trunkline::tls
