#include "cipher/engines.hh"

#include <openssl/evp.h>

#include <stdexcept>

namespace trunkline::cipher {
namespace {

/// Going on would send plaintext, or bytes that were never written.
void require_done(bool is_done) {
    if (!is_done) {
        throw std::runtime_error("OpenSSL's cipher failed");
    }
}

class OpensslAead final : public Aead {
public:
    explicit OpensslAead(const EVP_CIPHER* algorithm) {
        require_done(context_ && EVP_EncryptInit_ex2(context_.get(), algorithm, nullptr, nullptr,
                                                     nullptr) == 1);
    }

    void set_key(Bytes key) override {
        require_done(EVP_EncryptInit_ex2(context_.get(), nullptr, octets(key), nullptr, nullptr) ==
                     1);
    }

    void seal(const Nonce& nonce, Bytes header, std::span<const Piece> pieces,
              std::byte* tag) override {
        transform(true, nonce, header, pieces);
        require_done(finish() && EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_GET_TAG,
                                                     tag_bytes, tag) == 1);
    }

    bool open(const Nonce& nonce, Bytes header, std::span<const Piece> pieces,
              const std::byte* tag) override {
        transform(false, nonce, header, pieces);
        auto given = load<std::array<std::byte, tag_bytes>>(tag);
        return EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_SET_TAG, tag_bytes,
                                   given.data()) == 1 &&
               finish();
    }

private:
    void transform(bool is_sealing, const Nonce& nonce, Bytes header,
                   std::span<const Piece> pieces) {
        require_done(EVP_CipherInit_ex2(context_.get(), nullptr, nullptr, octets(nonce),
                                        is_sealing ? 1 : 0, nullptr) == 1);
        update({header, nullptr});
        for (const Piece& piece : pieces) {
            update(piece);
        }
    }

    void update(const Piece& piece) {
        int count = 0;
        require_done(piece.from.empty() ||
                     EVP_CipherUpdate(context_.get(), octets(piece.to), &count, octets(piece.from),
                                      static_cast<int>(piece.from.size())) == 1);
    }

    bool finish() {
        unsigned char unused = 0; // These modes hold nothing back.
        int count = 0;
        return EVP_CipherFinal_ex(context_.get(), &unused, &count) == 1;
    }

    std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context_{EVP_CIPHER_CTX_new(),
                                                                        EVP_CIPHER_CTX_free};
};

} // namespace

std::unique_ptr<Aead> make_openssl_aead(Suite suite) {
    return std::make_unique<OpensslAead>(suite == Suite::aes_128_gcm   ? EVP_aes_128_gcm()
                                         : suite == Suite::aes_256_gcm ? EVP_aes_256_gcm()
                                                                       : EVP_chacha20_poly1305());
}

} // namespace trunkline::cipher
