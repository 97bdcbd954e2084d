#pragma once

#include "base/bytes.hh"

#include <array>
#include <memory>

namespace trunkline::cipher {

/// TLS 1.3's cipher suites.
enum class Suite : std::uint8_t { aes_128_gcm, aes_256_gcm, chacha20_poly1305 };

inline constexpr std::size_t tag_bytes = 16;
using Nonce = std::array<std::byte, 12>;

inline std::size_t key_bytes_of(Suite suite) {
    return suite == Suite::aes_128_gcm ? 16 : 32;
}

/// Bytes as C libraries take them.
inline const std::uint8_t* octets(Bytes bytes) {
    return reinterpret_cast<const std::uint8_t*>(bytes.data());
}

inline std::uint8_t* octets(std::byte* bytes) {
    return reinterpret_cast<std::uint8_t*>(bytes);
}

/// Part of a message, and where its result goes. The two are the same memory, or do not overlap.
struct Piece {
    Bytes from;
    std::byte* to;
};

/// Authenticated encryption under one key, for one thread at a time. `header` is authenticated
/// but not encrypted.
class Aead {
public:
    virtual ~Aead() = default;

    virtual void set_key(Bytes key) = 0;

    /// A nonce must never be used twice under a key.
    virtual void seal(const Nonce& nonce, Bytes header, std::span<const Piece> pieces,
                      std::byte* tag) = 0;

    /// It writes the plaintext before it has checked the tag. After false, use none of it.
    [[nodiscard]] virtual bool open(const Nonce& nonce, Bytes header, std::span<const Piece> pieces,
                                    const std::byte* tag) = 0;
};

/// The fastest implementation that this processor has. It needs set_key() before use.
std::unique_ptr<Aead> make_aead(Suite suite);

/// What make_aead() uses for AES, such as "intel-ipsec-mb, VAES on AVX-512".
std::string_view engine_name();

} // namespace trunkline::cipher
