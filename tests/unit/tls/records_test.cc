// A session's own records, against OpenSSL's.

#include "tests/unit/tls/fixtures.hh"
#include "tls/stream_bio.hh"

#include <gtest/gtest.h>
#include <openssl/ssl.h>

namespace trunkline::tls {
namespace {

class WithOpenssl : public testing::TestWithParam<std::tuple<const char*, Role>> {
protected:
    void SetUp() override {
        SSL_set_ciphersuites(ssl.get(), std::get<0>(GetParam()));
        SSL_use_certificate_chain_file(ssl.get(), theirs.cert.c_str());
        SSL_use_PrivateKey_file(ssl.get(), theirs.key.c_str(), SSL_FILETYPE_PEM);
        BIO* bio = make_stream_bio(wire.acceptor_end).release();
        SSL_set_bio(ssl.get(), bio, bio);
        (role == Role::dialler ? SSL_set_accept_state : SSL_set_connect_state)(ssl.get());
        for (int round = 0; round < 4; ++round) { // A server then sends tickets.
            session.handshake();
            SSL_do_handshake(ssl.get());
            wire.acceptor_end.flush();
        }
        ASSERT_TRUE(session.handshake()) << session.end_reason();
    }

    void expect_echo(std::size_t size, std::size_t room) {
        std::string sent(size, '\0');
        for (std::size_t i = 0; i < size; i += 2) { // So that some end in what looks like padding.
            sent[i] = static_cast<char>(i % 251);
        }
        ASSERT_EQ(SSL_write(ssl.get(), sent.data(), static_cast<int>(size)), size);
        wire.acceptor_end.flush();
        std::vector<std::byte> part(room);
        while (const std::size_t count = session.read(part)) {
            session.write(Bytes(part).first(count));
        }
        session.flush();
        ASSERT_EQ(session.end_reason(), "");
        std::string echoed;
        for (int count = 0;
             (count = SSL_read(ssl.get(), part.data(), static_cast<int>(room))) > 0;) {
            echoed += text_of(Bytes(part).first(count));
        }
        EXPECT_TRUE(echoed == sent) << size << " bytes in parts of " << room;
    }

    void expect_echoes() {
        for (const std::size_t size : {1, 100, 4096, 16383, 16384, 16385, 50'000}) {
            for (const std::size_t room : {7, 5000, 16384, 65536}) {
                expect_echo(size, room);
            }
        }
    }

    const Role role = std::get<1>(GetParam());
    TestAuthority authority;
    Files theirs = authority.gateway("theirs");
    Wire wire{128 * kib};
    std::shared_ptr<SSL_CTX> context{SSL_CTX_new(TLS_method()), SSL_CTX_free};
    std::shared_ptr<SSL> ssl{SSL_new(context.get()), SSL_free};
    Session session{Context(authority.gateway("ours")), role, wire.dialler_end};
};

TEST_P(WithOpenssl, RecordsPassBothWaysPaddedOrNot) {
    expect_echoes();
    SSL_set_block_padding(ssl.get(), 512);
    expect_echoes();
    wire.down.read_bytes_max = 1000;
    expect_echoes();

    SSL_shutdown(ssl.get());
    wire.acceptor_end.flush();
    std::byte unused{};
    EXPECT_EQ(session.read({&unused, 1}), 0);
    EXPECT_EQ(session.end_reason(), closed_by_peer);
}

TEST_P(WithOpenssl, KeysChangeWhenEitherEndWants) {
    SSL_key_update(ssl.get(), SSL_KEY_UPDATE_NOT_REQUESTED);
    expect_echo(100, 100);
    EXPECT_EQ(session.key_updates().get(), 0);
    SSL_key_update(ssl.get(), SSL_KEY_UPDATE_REQUESTED);
    expect_echo(100, 100);
    EXPECT_EQ(session.key_updates().get(), 1);
    session.rekey_every(1);
    expect_echoes();
    EXPECT_GT(session.key_updates().get(), 28);
}

INSTANTIATE_TEST_SUITE_P(Suites, WithOpenssl,
                         testing::Combine(testing::Values("TLS_AES_128_GCM_SHA256",
                                                          "TLS_AES_256_GCM_SHA384",
                                                          "TLS_CHACHA20_POLY1305_SHA256"),
                                          testing::Values(Role::dialler, Role::acceptor)));

} // namespace
} // namespace trunkline::tls
