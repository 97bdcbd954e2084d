#include "cipher/engines.hh"

#include <gtest/gtest.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <random>

namespace trunkline::cipher {
namespace {

using Octets = std::vector<std::byte>;

Octets from_hex(const std::string& digits) {
    Octets bytes(digits.size() / 2);
    std::size_t size = 0;
    OPENSSL_hexstr2buf_ex(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), &size,
                          digits.c_str(), '\0');
    return bytes;
}

std::vector<std::unique_ptr<Aead>> engines_with(const Octets& key) {
    const Suite suite = key.size() == 16 ? Suite::aes_128_gcm : Suite::aes_256_gcm;
    std::vector<std::unique_ptr<Aead>> engines;
    for (const auto make : {make_openssl_aead, make_ipsec_mb_aead}) {
        if (std::unique_ptr<Aead> engine = make(suite)) {
            engine->set_key(key);
            engines.push_back(std::move(engine));
        }
    }
    return engines;
}

/// The ciphertext and the tag, made in two pieces unless `cut` is 0.
Octets sealed_by(Aead& engine, const Nonce& nonce, Bytes header, Bytes plaintext, std::size_t cut) {
    Octets sealed(plaintext.size() + tag_bytes);
    const std::array<Piece, 2> pieces{
        {{plaintext.first(cut), sealed.data()}, {plaintext.subspan(cut), sealed.data() + cut}}};
    engine.seal(nonce, header, std::span(pieces).last(cut == 0 ? 1 : 2),
                sealed.data() + plaintext.size());
    return sealed;
}

/// In place.
std::optional<Octets> opened_by(Aead& engine, const Nonce& nonce, Bytes header, Octets sealed,
                                std::size_t cut) {
    const Bytes body = Bytes(sealed).first(sealed.size() - tag_bytes);
    const std::array<Piece, 2> pieces{
        {{body.first(cut), sealed.data()}, {body.subspan(cut), sealed.data() + cut}}};
    if (!engine.open(nonce, header, std::span(pieces).last(cut == 0 ? 1 : 2),
                     sealed.data() + body.size())) {
        return std::nullopt;
    }
    return Octets(body.begin(), body.end());
}

// Test cases 1 to 4 and 13 to 16 of the GCM specification that NIST publishes (McGrew and Viega).
TEST(Engines, GiveNistsResults) {
    const std::string zeros(32, '0');
    const std::string key = "feffe9928665731c6d6a8f9467308308";
    const std::string iv = "cafebabefacedbaddecaf888";
    const std::string aad = "feedfacedeadbeeffeedfacedeadbeefabaddad2";
    const std::string text = "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72"
                             "1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b39";
    const std::string under_128 = "42831ec2217774244b7221b784d0d49ce3aa212f2c02a4e035c17e2329aca12e"
                                  "21d514b25466931c7d8f6a5aac84aa051ba30b396a0aac973d58e091";
    const std::string under_256 = "522dc1f099567d07f47f37a32a84427d643a8cdcbfe5c0c97598a2bd2555d1aa"
                                  "8cb08e48590dbb3da7b08b1056828838c5f61e6393ba7a0abcc9f662";
    const std::vector<std::array<std::string, 5>> vectors{
        {zeros, zeros, "", "", "58e2fccefa7e3061367f1d57a4e7455a"},
        {zeros, zeros, "", zeros,
         "0388dace60b6a392f328c2b971b2fe78ab6e47d42cec13bdf53a67b21257bddf"},
        {key, iv, "", text + "1aafd255", under_128 + "473f59854d5c2af327cd64a62cf35abd2ba6fab4"},
        {key, iv, aad, text, under_128 + "5bc94fbc3221a5db94fae95ae7121a47"},
        {zeros + zeros, zeros, "", "", "530f8afbc74536b9a963b4f1c4cb738b"},
        {zeros + zeros, zeros, "", zeros,
         "cea7403d4d606b6e074ec5d3baf39d18d0d1c8a799996bf0265b98b5d48ab919"},
        {key + key, iv, "", text + "1aafd255",
         under_256 + "898015adb094dac5d93471bdec1a502270e3cc6c"},
        {key + key, iv, aad, text, under_256 + "76fc6ece0f4e1768cddf8853bb2d551b"},
    };
    for (const auto& [secret, nonce_digits, header, plaintext, sealed] : vectors) {
        const auto nonce = load<Nonce>(from_hex(nonce_digits).data());
        for (const auto& engine : engines_with(from_hex(secret))) {
            for (std::size_t cut = 0; cut <= plaintext.size() / 2; ++cut) {
                EXPECT_EQ(sealed_by(*engine, nonce, from_hex(header), from_hex(plaintext), cut),
                          from_hex(sealed));
                EXPECT_EQ(opened_by(*engine, nonce, from_hex(header), from_hex(sealed), cut),
                          from_hex(plaintext));
            }
        }
    }
}

TEST(Engines, AgreeOnRandomInputAndRefuseAChangedBit) {
    if (ipsec_mb_name().empty()) {
        GTEST_SKIP() << "intel-ipsec-mb does not run on this processor";
    }
    std::mt19937 random;
    const auto random_bytes = [&](std::size_t size) {
        Octets bytes(size);
        std::ranges::generate(bytes, [&] { return static_cast<std::byte>(random()); });
        return bytes;
    };
    for (std::size_t round = 0; round < 2000; ++round) {
        const auto engines = engines_with(random_bytes(round % 2 == 0 ? 16 : 32));
        const auto nonce = load<Nonce>(random_bytes(sizeof(Nonce)).data());
        const Octets header = random_bytes(1 + random() % 32);
        const Octets plaintext = random_bytes(round < 1600 ? round : random() % (17 * kib));
        const auto cut = [&] { return random() % 2 * (random() % (plaintext.size() + 1)); };
        const Octets sealed = sealed_by(*engines[0], nonce, header, plaintext, cut());
        ASSERT_EQ(sealed_by(*engines[1], nonce, header, plaintext, cut()), sealed);
        for (const auto& engine : engines) {
            std::array<Octets, 2> changed{header, sealed};
            Octets& part = changed.at(random() % 2);
            part[random() % part.size()] ^= static_cast<std::byte>(1U << random() % 8);
            ASSERT_FALSE(opened_by(*engine, nonce, changed[0], changed[1], cut()));
            ASSERT_EQ(opened_by(*engine, nonce, header, sealed, cut()), plaintext);
        }
    }
}

} // namespace
} // namespace trunkline::cipher
