#include "cipher/traffic_key.hh"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <stdexcept>

namespace trunkline::cipher {

Secret::Secret(Bytes bytes) : size_(std::min(bytes.size(), bytes_max)) {
    store(bytes_.data(), bytes.first(size_));
}

Secret::~Secret() {
    OPENSSL_cleanse(bytes_.data(), bytes_.size());
}

TrafficKey::TrafficKey(Suite suite, const Secret& secret)
    : aead_(make_aead(suite)), suite_(suite), secret_(secret) {
    if (secret.bytes().size() != (suite == Suite::aes_256_gcm ? 48 : 32)) {
        throw std::runtime_error("a traffic secret must be as long as its suite's hash");
    }
    derive();
}

void TrafficKey::succeed(const TrafficKey& earlier) {
    secret_ = earlier.expand("tls13 traffic upd", earlier.secret_.bytes().size());
    derive();
}

void TrafficKey::derive() {
    aead_->set_key(expand("tls13 key", key_bytes_of(suite_)).bytes());
    store(iv_.data(), expand("tls13 iv", iv_.size()).bytes());
}

/// HKDF-Expand-Label with no context. No result is longer than the hash, so it is one HMAC.
Secret TrafficKey::expand(std::string_view label, std::size_t size) const {
    using Pair = std::array<std::uint8_t, 2>;
    std::array<std::byte, 32> info{};
    std::byte* end = store(info.data(), Pair{0, static_cast<std::uint8_t>(size)});
    end = store(store(end, static_cast<std::uint8_t>(label.size())), bytes_of(label));
    end = store(end, Pair{0, 1}); // The context's length, and the block's number.

    std::array<unsigned char, Secret::bytes_max> block{};
    if (HMAC(suite_ == Suite::aes_256_gcm ? EVP_sha384() : EVP_sha256(), secret_.bytes().data(),
             static_cast<int>(secret_.bytes().size()), octets(info), end - info.data(),
             block.data(), nullptr) == nullptr) {
        throw std::runtime_error("OpenSSL cannot derive a key");
    }
    const Secret result(object_bytes(block).first(size));
    OPENSSL_cleanse(block.data(), block.size());
    return result;
}

} // namespace trunkline::cipher
