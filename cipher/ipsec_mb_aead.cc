#include "cipher/engines.hh"

#ifdef TRUNKLINE_IPSEC_MB

#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>

namespace trunkline::cipher {
namespace {

/// The library's AES-GCM functions for one key size.
struct GcmFunctions {
    aes_gcm_pre_t expand_key;
    aes_gcm_init_t begin;

    struct Direction {
        aes_gcm_enc_dec_t whole;
        aes_gcm_enc_dec_update_t update;
        aes_gcm_enc_dec_finalize_t finish;
    } sealing, opening;
};

struct Library {
    std::string_view name;
    GcmFunctions aes_128;
    GcmFunctions aes_256;
};

std::string_view name_for(IMB_ARCH architecture, std::uint64_t features) {
    constexpr std::uint64_t wide_aes = IMB_FEATURE_VAES | IMB_FEATURE_VPCLMULQDQ;
    switch (architecture) {
    case IMB_ARCH_AVX512:
        return (features & wide_aes) == wide_aes ? "intel-ipsec-mb, VAES on AVX-512"
                                                 : "intel-ipsec-mb, AVX-512";
    case IMB_ARCH_AVX2:
        return "intel-ipsec-mb, AVX2";
#if IMB_VERSION_NUM < IMB_VERSION(2, 0, 0)
    case IMB_ARCH_AVX:
        return "intel-ipsec-mb, AVX";
#endif
    case IMB_ARCH_SSE:
        return "intel-ipsec-mb, SSE";
    default:
        return {};
    }
}

/// The manager chooses by the processor. Its GCM functions do not use it, so it need not stay.
Library load_library() {
    // Its structures grow between releases that share a soname.
    if (imb_get_version() >> 8U != IMB_VERSION_NUM >> 8U) {
        return {};
    }
    const std::unique_ptr<IMB_MGR, void (*)(IMB_MGR*)> m(alloc_mb_mgr(0), free_mb_mgr);
    if (!m) {
        return {};
    }
    IMB_ARCH architecture = IMB_ARCH_NONE;
    init_mb_mgr_auto(m.get(), &architecture);
    return {name_for(architecture, m->features),
            {m->gcm128_pre,
             m->gcm128_init,
             {m->gcm128_enc, m->gcm128_enc_update, m->gcm128_enc_finalize},
             {m->gcm128_dec, m->gcm128_dec_update, m->gcm128_dec_finalize}},
            {m->gcm256_pre,
             m->gcm256_init,
             {m->gcm256_enc, m->gcm256_enc_update, m->gcm256_enc_finalize},
             {m->gcm256_dec, m->gcm256_dec_update, m->gcm256_dec_finalize}}};
}

const Library& library() {
    static const Library loaded = load_library();
    return loaded;
}

class IpsecMbAead final : public Aead {
public:
    explicit IpsecMbAead(const GcmFunctions& functions) : functions_(functions) {}
    ~IpsecMbAead() override { OPENSSL_cleanse(&key_, sizeof key_); }

    void set_key(Bytes key) override { functions_.expand_key(key.data(), &key_); }

    void seal(const Nonce& nonce, Bytes header, std::span<const Piece> pieces,
              std::byte* tag) override {
        transform(functions_.sealing, nonce, header, pieces, tag);
    }

    // The library only computes the tag.
    bool open(const Nonce& nonce, Bytes header, std::span<const Piece> pieces,
              const std::byte* tag) override {
        std::array<std::byte, tag_bytes> computed{};
        transform(functions_.opening, nonce, header, pieces, computed.data());
        return CRYPTO_memcmp(computed.data(), tag, tag_bytes) == 0;
    }

private:
    void transform(const GcmFunctions::Direction& direction, const Nonce& nonce, Bytes header,
                   std::span<const Piece> pieces, std::byte* tag) const {
        gcm_context_data state;
        if (pieces.size() == 1) {
            direction.whole(&key_, &state, octets(pieces[0].to), octets(pieces[0].from),
                            pieces[0].from.size(), octets(nonce), octets(header), header.size(),
                            octets(tag), tag_bytes);
            return;
        }
        functions_.begin(&key_, &state, octets(nonce), octets(header), header.size());
        for (const Piece& piece : pieces) {
            direction.update(&key_, &state, octets(piece.to), octets(piece.from),
                             piece.from.size());
        }
        direction.finish(&key_, &state, octets(tag), tag_bytes);
    }

    // The header aligns it only if LINUX is defined, and the code needs it.
    alignas(cache_line_bytes) gcm_key_data key_{};
    const GcmFunctions& functions_;
};

} // namespace

std::unique_ptr<Aead> make_ipsec_mb_aead(Suite suite) {
    if (ipsec_mb_name().empty() || suite == Suite::chacha20_poly1305) {
        return nullptr;
    }
    return std::make_unique<IpsecMbAead>(suite == Suite::aes_128_gcm ? library().aes_128
                                                                     : library().aes_256);
}

std::string_view ipsec_mb_name() {
    return library().name;
}

} // namespace trunkline::cipher

#else

namespace trunkline::cipher {

std::unique_ptr<Aead> make_ipsec_mb_aead(Suite /*suite*/) {
    return nullptr;
}

std::string_view ipsec_mb_name() {
    return {};
}

} // namespace trunkline::cipher

#endif
