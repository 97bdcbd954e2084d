#pragma once

#include "cipher/aead.hh"

namespace trunkline::cipher {

/// What keys are derived from. It wipes itself.
class Secret {
public:
    static constexpr std::size_t bytes_max = 48;

    Secret() = default;
    explicit Secret(Bytes bytes);
    Secret(const Secret&) = default;
    Secret& operator=(const Secret&) = default;
    ~Secret();

    Bytes bytes() const { return Bytes(bytes_).first(size_); }

private:
    std::array<std::byte, bytes_max> bytes_{};
    std::size_t size_ = 0;
};

/// The key and IV of one direction, derived from a secret as in TLS 1.3 (RFC 8446, section 7.3).
/// Each message under it has a number of its own, which makes the nonce.
class TrafficKey {
public:
    /// Throws std::runtime_error.
    TrafficKey(Suite suite, const Secret& secret);

    /// Becomes the key that follows `earlier` (section 7.2), which may be this one.
    void succeed(const TrafficKey& earlier);

    void seal(std::uint64_t number, Bytes header, std::span<const Piece> pieces, std::byte* tag) {
        aead_->seal(nonce_for(number), header, pieces, tag);
    }

    /// As Aead::open().
    [[nodiscard]] bool open(std::uint64_t number, Bytes header, std::span<const Piece> pieces,
                            const std::byte* tag) {
        return aead_->open(nonce_for(number), header, pieces, tag);
    }

private:
    Nonce nonce_for(std::uint64_t number) const {
        Nonce nonce = iv_;
        std::byte* const low = nonce.data() + nonce.size() - sizeof number;
        store(low, load<std::uint64_t>(low) ^ __builtin_bswap64(number));
        return nonce;
    }

    Secret expand(std::string_view label, std::size_t size) const;
    void derive();

    std::unique_ptr<Aead> aead_;
    Nonce iv_{};
    Suite suite_;
    Secret secret_;
};

} // namespace trunkline::cipher
