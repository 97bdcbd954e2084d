#include "tests/unit/tls/fixtures.hh"
#include "tls/authority.hh"
#include "tls/self_signed.hh"
#include "tls/stream_bio.hh"

#include <gmock/gmock.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

#include <fstream>

namespace trunkline::tls {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

std::string contents_of(const std::string& path) {
    return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

template <typename Call>
std::string error_of(Call call) {
    try {
        call();
    } catch (const std::exception& error) {
        return error.what();
    }
    return "no error";
}

void expect_refusal(const Files& dialling, const Files& accepting, const char* dialler_says,
                    const char* acceptor_says) {
    SessionPair pair(dialling, accepting);
    pair.shake_hands();
    EXPECT_FALSE(pair.acceptor.handshake());
    EXPECT_THAT(pair.dialler.end_reason(), HasSubstr(dialler_says));
    EXPECT_THAT(pair.acceptor.end_reason(), HasSubstr(acceptor_says));
}

class Credentials : public testing::Test {
protected:
    std::string save(const std::string& name, const std::string& text) const {
        std::ofstream(authority.path(name)) << text;
        return authority.path(name);
    }

    void openssl(const std::string& arguments) const {
        const std::string command = "cd '" + authority.dir() + "' && openssl " + arguments;
        ASSERT_EQ(std::system((command + " 2>log").c_str()), 0)
            << contents_of(authority.path("log"));
    }

    /// As an operator's own CA would make it.
    Files sign(const std::string& name, const std::string& subject, const std::string& extensions,
               const std::string& issuer = "ca") const {
        openssl("req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc " +
                extensions + " -subj " + subject + " -CA " + issuer + ".pem -CAkey " + issuer +
                ".key -keyout " + name + ".key -out " + name + ".pem");
        return {gateway.ca, authority.path(name + ".pem"), authority.path(name + ".key")};
    }

    /// How an acceptor ends with a plain OpenSSL client that is set up by `configure`.
    template <typename Configure>
    std::string verdict_on(Configure configure) const {
        const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
        configure(context.get());
        Wire wire;
        const std::shared_ptr<SSL> ssl(SSL_new(context.get()), SSL_free);
        BIO* bio = make_stream_bio(wire.dialler_end).release();
        SSL_set_bio(ssl.get(), bio, bio);
        Session acceptor(Context(gateway), Role::acceptor, wire.acceptor_end);
        for (int round = 0; round < 3; ++round) {
            SSL_connect(ssl.get());
            wire.dialler_end.flush();
            acceptor.handshake();
        }
        SSL_shutdown(ssl.get());
        ERR_clear_error();
        wire.dialler_end.flush();
        std::byte unused{};
        acceptor.read({&unused, 1});
        return std::string(acceptor.end_reason());
    }

    TestAuthority authority;
    Files gateway = authority.gateway("gw");
    Files client = authority.client("app");
};

TEST_F(Credentials, OfAForeignAuthorityAreRefused) {
    const TestAuthority foreign;
    Files stranger = foreign.gateway("gw");
    stranger.ca = gateway.ca;
    const char* theirs = "the peer's certificate is from a foreign CA";
    const char* ours = "refused our certificate: it is from a foreign CA";
    expect_refusal(stranger, gateway, ours, theirs);
    expect_refusal(client, stranger, theirs, ours);
}

TEST_F(Credentials, OutsideTheirDatesAreRefused) {
    const Files old = authority.gateway("old", 31);
    expect_refusal(old, gateway, "refused our certificate: it has expired", "has expired");
    expect_refusal(client, old, "has expired", "refused our certificate: it has expired");
    expect_refusal(authority.client("early", -2), gateway, "not yet valid", "check both clocks");
}

TEST_F(Credentials, OfAnythingButAGatewayCannotAccept) {
    expect_refusal(gateway, client, "not for this use", "refused our certificate");
    const Files web = sign("web", "/O=acme/OU=east/CN=web",
                           "-addext extendedKeyUsage=serverAuth,clientAuth "
                           "-addext subjectAltName=DNS:localhost,URI:urn:trunkline:gateway2");
    expect_refusal(client, web, "is not a gateway's", "refused our certificate");
}

TEST_F(Credentials, WithBadNamesAreRefusedAtEitherEnd) {
    const auto load = [&](const std::string& subject) {
        return error_of([&] { return Context(sign("odd", subject, "")); });
    };
    EXPECT_THAT(load("/O=acme/CN=x"), HasSubstr("odd.pem: the subject must have exactly one OU"));
    EXPECT_THAT(load("/O=acme/OU=a/CN=x/CN=y"), HasSubstr("exactly one CN"));
    EXPECT_THAT(load("/O=acme/OU=a_b/CN=x"), HasSubstr("cannot hold '_'"));
    EXPECT_THAT(verdict_on([&](SSL_CTX* context) {
                    SSL_CTX_use_certificate_chain_file(context, authority.path("odd.pem").c_str());
                    SSL_CTX_use_PrivateKey_file(context, authority.path("odd.key").c_str(),
                                                SSL_FILETYPE_PEM);
                }),
                HasSubstr("bad names: a region's name cannot hold '_'"));
}

TEST_F(Credentials, OfOtherTlsClientsGetAVerdictInPlainWords) {
    const auto present = [&](SSL_CTX* context) {
        SSL_CTX_use_certificate_chain_file(context, client.cert.c_str());
        SSL_CTX_use_PrivateKey_file(context, client.key.c_str(), SSL_FILETYPE_PEM);
    };
    EXPECT_EQ(verdict_on(present), closed_by_peer);
    EXPECT_EQ(verdict_on([](SSL_CTX*) {}), "the peer sent no certificate");
    EXPECT_EQ(verdict_on([](SSL_CTX* c) { SSL_CTX_set_max_proto_version(c, TLS1_2_VERSION); }),
              "the peer does not speak TLS 1.3");
    EXPECT_THAT(verdict_on([&](SSL_CTX* context) {
                    present(context);
                    SSL_CTX_set_tlsext_max_fragment_length(context, TLSEXT_max_fragment_length_512);
                }),
                HasSubstr("short TLS records"));
}

TEST_F(Credentials, AreNotAskedOfAPeerThatIsNotTls) {
    for (const Role role : {Role::dialler, Role::acceptor}) {
        for (const char* opened : {"GET / HTTP/1.1\r\n\r\n", "SSH-2.0-OpenSSH_9.2\r\n"}) {
            Wire wire;
            Session session(Context(gateway), role, wire.acceptor_end);
            wire.dialler_end.write(bytes_of(opened));
            wire.dialler_end.flush();
            EXPECT_FALSE(session.handshake());
            EXPECT_EQ(session.end_reason(), "what the peer sent is not TLS");
        }
    }
}

TEST_F(Credentials, FromAnOperatorsChainAndBundleWork) {
    sign("middle", "/CN=middle", "-addext basicConstraints=critical,CA:TRUE");
    Files own = sign("own", "/O=acme/OU=west/CN=gw",
                     "-addext extendedKeyUsage=serverAuth,clientAuth "
                     "-addext subjectAltName=URI:urn:trunkline:gateway",
                     "middle");
    own.cert = save("chain.pem", contents_of(own.cert) + contents_of(authority.path("middle.pem")));
    const TestAuthority other;
    Files guest = other.client("guest");
    own.ca = guest.ca = save("bundle.pem", contents_of(guest.ca) + contents_of(gateway.ca));

    SessionPair pair(guest, own);
    ASSERT_TRUE(pair.shake_hands()) << pair.dialler.end_reason();
    EXPECT_EQ(pair.dialler.peer(), (Identity{"west", "gw", "acme", true}));
}

/// The acceptor's verdict on a dialler, by the list in `crl`.
std::string verdict_by_list(const Files& dialling, const Files& accepting, const std::string& crl) {
    Wire wire;
    Session dialler(Context(dialling), Role::dialler, wire.dialler_end);
    Session acceptor(Context(accepting, Peers::members, Trust(accepting, crl)), Role::acceptor,
                     wire.acceptor_end);
    for (int round = 0; round < 3; ++round) {
        dialler.handshake();
        acceptor.handshake();
    }
    return acceptor.handshake() ? "accepted" : std::string(acceptor.end_reason());
}

TEST_F(Credentials, AreRevokedByAListThatOpenSslAgreesWith) {
    const Files other = authority.client("other");
    const std::string crl = revoke_certificates(authority.dir(), {}).path;
    EXPECT_EQ(verdict_by_list(client, gateway, crl), "accepted");
    EXPECT_EQ(revoke_certificates(authority.dir(), {client.cert, client.cert}).size, 1);
    EXPECT_EQ(revoke_certificates(authority.dir(), {authority.client("third").cert}).size, 2);
    EXPECT_THAT(verdict_by_list(client, gateway, crl), HasSubstr("revoked"));
    EXPECT_EQ(verdict_by_list(other, gateway, crl), "accepted");

    const std::string verify = "verify -x509_strict -crl_check -CAfile ca.pem -CRLfile crl.pem ";
    openssl(verify + "east_other.pem >out");
    openssl(verify + "east_app.pem 2>&1 | grep -q 'certificate revoked'");
    openssl("crl -in crl.pem -noout -crlnumber | grep -q 0x03");
}

TEST_F(Credentials, AreStillRevokedByAnOverdueListThatLocksNobodyElseOut) {
    const std::string crl = revoke_certificates(authority.dir(), {client.cert}, -1).path;
    EXPECT_LT(Trust(gateway, crl).list_expiry(), std::time(nullptr));
    EXPECT_THAT(verdict_by_list(client, gateway, crl), HasSubstr("revoked"));
    EXPECT_EQ(verdict_by_list(authority.client("other"), gateway, crl), "accepted");
}

TEST_F(Credentials, OfAnIntermediateAuthorityCarryItAndAreRevokedByItOrWithIt) {
    const std::string middle = authority.path("middle");
    fs::create_directory(middle);
    sign("middle/ca", "/CN=middle", "-addext basicConstraints=critical,CA:TRUE");
    const auto issue = [&](const Identity& identity) {
        Files files = issue_certificate(middle, {identity});
        files.ca = gateway.ca;
        return files;
    };
    const Files own = issue({"west", "gw", "acme", true});
    const Files app = issue({"west", "app", "acme"});
    EXPECT_EQ(verdict_by_list(app, own, ""), "accepted");
    EXPECT_THAT(verdict_by_list(app, own, revoke_certificates(middle, {app.cert}).path),
                HasSubstr("revoked"));
    const std::string crl = revoke_certificates(authority.dir(), {middle + "/ca.pem"}).path;
    EXPECT_THAT(verdict_by_list(own, gateway, crl), HasSubstr("revoked"));
}

TEST_F(Credentials, AreRevokedWithAnAuthorityAboveTheOneThatIsTrusted) {
    const std::string is_ca = "-addext basicConstraints=critical,CA:TRUE";
    fs::create_directory(authority.path("low"));
    const Files high = sign("high", "/CN=high", is_ca);
    const Files low = sign("low/ca", "/CN=low", is_ca, "high");
    Files app = issue_certificate(authority.path("low"), {{"west", "app", "acme"}});
    Files own = gateway;
    app.ca = own.ca =
        save("all.pem", contents_of(gateway.ca) + contents_of(high.cert) + contents_of(low.cert));
    EXPECT_EQ(verdict_by_list(app, own, ""), "accepted");
    EXPECT_THAT(verdict_by_list(app, own, revoke_certificates(authority.dir(), {high.cert}).path),
                HasSubstr("revoked"));
}

TEST_F(Credentials, AreNotRevokedByAnotherAuthorityOrABrokenList) {
    const TestAuthority foreign;
    const std::string theirs = revoke_certificates(foreign.dir(), {}).path;
    const auto load = [&](const std::string& crl) {
        return error_of([&] { return Trust(gateway, crl); });
    };
    const auto revoke = [&](const std::string& path) {
        return error_of([&] { revoke_certificates(authority.dir(), {path}); });
    };
    EXPECT_THAT(load(theirs), HasSubstr("no CA in"));
    EXPECT_THAT(load(gateway.cert), HasSubstr("holds no PEM revocation list"));
    EXPECT_THAT(load(save("cut", contents_of(theirs).substr(0, 99))), HasSubstr("damaged"));
    EXPECT_THAT(revoke(foreign.client("app").cert), HasSubstr("is not from the CA"));
    EXPECT_THAT(revoke(gateway.ca), HasSubstr("is the CA itself"));
    EXPECT_FALSE(fs::exists(authority.path("crl.pem")));
    save("crl.pem", contents_of(theirs));
    EXPECT_THAT(revoke(client.cert), HasSubstr("must hold this CA's list"));
}

TEST_F(Credentials, ThatAreSelfSignedAreKeptUntilTheSubjectChanges) {
    const auto key_for = [&](const std::string& name) {
        return contents_of(keep_self_signed(authority.dir(), "own", {"east", "gw", name}).key);
    };
    const std::string first = key_for("one");
    EXPECT_EQ(key_for("one"), first);
    EXPECT_NE(key_for("two"), first);
}

TEST_F(Credentials, LoadFromOneFileSavedOnWindows) {
    std::string text = "\xef\xbb\xbf";
    for (const char c : contents_of(gateway.key) + contents_of(gateway.cert)) {
        text += c == '\n' ? std::string("\r\n") : std::string(1, c);
    }
    const std::string both = save("both.pem", text);
    EXPECT_EQ(Context({gateway.ca, both, both}).identity().node(), "east_gw");
}

TEST_F(Credentials, ThatCannotBeLoadedNameFileAndCause) {
    const auto load = [&](const std::string& cert, const std::string& key) {
        return error_of([&] { return Context({gateway.ca, cert, key}); });
    };
    openssl("pkey -in east_gw.key -aes128 -passout pass:secret -out locked.key");
    const std::string junk = save("junk", "not PEM");
    const std::string cut = save("cut", contents_of(gateway.cert).substr(0, 200));
    EXPECT_THAT(load(authority.path("none"), gateway.key), HasSubstr("none: No such file"));
    EXPECT_THAT(load(authority.dir(), gateway.key), HasSubstr("is a directory"));
    ASSERT_EQ(::mkfifo(authority.path("pipe").c_str(), 0600), 0);
    EXPECT_THAT(load(gateway.cert, authority.path("pipe")), HasSubstr("is a pipe"));
    EXPECT_THAT(load(junk, gateway.key), HasSubstr("junk holds no PEM certificate"));
    EXPECT_THAT(load(cut, gateway.key), HasSubstr("cut holds a damaged certificate"));
    EXPECT_THAT(load(gateway.cert, junk), HasSubstr("junk holds no PEM private key"));
    EXPECT_THAT(load(gateway.cert, authority.path("locked.key")), HasSubstr("key is encrypted"));
    EXPECT_THAT(load(gateway.cert, client.key), HasSubstr("east_app.key does not match"));
}

TEST_F(Credentials, AreIssuedWithPrivateKeysAndPassStrictChecks) {
    const Files files = issue_certificate(
        authority.dir(), {{"zürich", "gw 1", "default", true}, {"gw.example.org", "2001:db8::1"}});
    EXPECT_EQ(Context(files).identity().node(), "zürich_gw 1");
    for (const std::string& key : {files.key, authority.path("ca.key")}) {
        EXPECT_EQ(fs::status(key).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    }
    for (const char* name : {"hostname localhost", "hostname gw.example.org", "ip 2001:db8::1"}) {
        openssl(std::string("verify -x509_strict -CAfile ca.pem -purpose sslserver -verify_") +
                name + " z*.pem >/dev/null");
    }
}

TEST_F(Credentials, AreReplacedOnlyByForce) {
    const std::string before = contents_of(client.key) + contents_of(client.ca);
    CertificateRequest request{{"east", "app", "other"}};
    EXPECT_THAT(error_of([&] { create_authority(authority.dir()); }), HasSubstr("never replaced"));
    EXPECT_THAT(error_of([&] { issue_certificate(authority.dir(), request); }),
                HasSubstr("--force"));
    EXPECT_EQ(contents_of(client.key) + contents_of(client.ca), before);
    request.force = true;
    EXPECT_EQ(Context(issue_certificate(authority.dir(), request)).identity().tenant, "other");
    EXPECT_EQ(std::distance(fs::directory_iterator(authority.dir()), {}), 6);
}

TEST_F(Credentials, AreNotIssuedForBadRequests) {
    const std::vector<CertificateRequest> requests = {
        {{"a_b", "x", "t"}},
        {{"", "x", "t"}},
        {{"a", "x/y", "t"}},
        {{"a", "x,y", "t"}},
        {{"a", "x\n", "t"}},
        {{"a", "\xff", "t"}},
        {{"a", std::string(65, 'x'), "t"}},
        {{"a", "x", "t.u"}},
        {{"a", "x", "t"}, {"client.example"}},
        {{"a", "x", "t", true}, {"one,DNS:two"}},
        {{"a", "x", "t", true}, {"host:80"}},
        {{"a", "x", "t"}, {}, 0},
    };
    for (const CertificateRequest& request : requests) {
        EXPECT_THROW(issue_certificate(authority.dir(), request), std::invalid_argument)
            << request.identity.node();
    }
}

} // namespace
} // namespace trunkline::tls
