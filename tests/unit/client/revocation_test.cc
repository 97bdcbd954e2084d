#include "tests/unit/client/scripted_gateway.hh"

namespace trunkline::client {
namespace {

class Revocation : public ScriptedGateway {
protected:
    void revoke(const std::string& certificate) {
        options.tls_crl = tls::revoke_certificates(authority.dir(), {certificate}, 30).path;
    }
    void expect_a_failed_handshake() {
        play([&] { EXPECT_ANY_THROW(admit()); });
    }
};

INSTANTIATE_TEST_SUITE_P(Over, Revocation, testing::Values(Transport::tls));

TEST_P(Revocation, ARevokedGatewayIsRefused) {
    revoke(authority.path("east_gw.pem"));
    expect_a_failed_handshake();
    expect_error(ErrorCode::refused, "revoked", [&] { const Client client(options); });
}

TEST_P(Revocation, TheListIsReadAgainForEachConnection) {
    revoke(authority.gateway("other").cert);
    play([&] { admit(); });
    Client client(options);
    finish();

    revoke(authority.path("east_gw.pem"));
    expect_a_failed_handshake();
    expect_error(ErrorCode::refused, "revoked", [&] { client.receive(patience); });
}

TEST_P(Revocation, AListThatCannotHoldIsNotIgnored) {
    const tls::TestAuthority stranger;
    options.tls_crl =
        tls::revoke_certificates(stranger.dir(), {stranger.gateway("gw").cert}, 30).path;
    expect_error(ErrorCode::bad_credentials, "has signed", [&] { const Client client(options); });
    options.tls_crl = authority.path("absent.pem");
    expect_error(ErrorCode::bad_credentials, "absent.pem", [&] { const Client client(options); });
    EXPECT_THROW(Client({.socket_path = authority.path("none"), .tls_crl = options.tls_crl}),
                 std::invalid_argument);
}

} // namespace
} // namespace trunkline::client
