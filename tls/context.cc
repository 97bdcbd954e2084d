#include "tls/context.hh"

#include "tls/certificate.hh"
#include "tls/pem.hh"
#include "tls/session.hh"

#include <openssl/ssl.h>

namespace trunkline::tls {
namespace {

constexpr const char* cipher_suites =
    "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256";

constexpr const char* older_cipher_suites = "ECDHE+AESGCM:ECDHE+CHACHA20";

void set_protocol(SSL_CTX* context, Peers peers) {
    require(SSL_CTX_set_min_proto_version(context, peers == Peers::members ? TLS1_3_VERSION
                                                                           : TLS1_2_VERSION),
            "cannot use TLS 1.3");
    require(SSL_CTX_set_cipher_list(context, older_cipher_suites), "cannot use TLS 1.2");
    require(SSL_CTX_set_ciphersuites(context, cipher_suites), "cannot use TLS 1.3");
    SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_NO_RENEGOTIATION |
                                     SSL_OP_NO_TICKET);
    // Without resumption, every connection shows a certificate that is valid now. A ticket would
    // also use up a record number, and the session counts its records from 0.
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    // The session reads all that follows the handshake, so that must stay in the stream.
    SSL_CTX_set_read_ahead(context, 0);
}

void add_authorities(SSL_CTX* context, const std::string& path) {
    X509_STORE* store = SSL_CTX_get_cert_store(context);
    for (const Owned<X509>& authority : read_certificates(path)) {
        require(X509_STORE_add_cert(store, authority.get()), "cannot trust " + path);
    }
    // An intermediate CA can be trusted without all else that its root has signed.
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
}

Owned<X509> present(SSL_CTX* context, const Files& files) {
    std::vector<Owned<X509>> chain = read_certificates(files.cert);
    const Owned<EVP_PKEY> key = read_key(files.key, *chain.front(), files.cert);
    require(SSL_CTX_use_certificate(context, chain.front().get()), "cannot use " + files.cert);
    for (std::size_t i = 1; i < chain.size(); ++i) {
        require(SSL_CTX_add1_chain_cert(context, chain[i].get()), "cannot use " + files.cert);
    }
    require(SSL_CTX_use_PrivateKey(context, key.get()), "cannot use " + files.key);
    return std::move(chain.front());
}

} // namespace

Context::Context(const Files& files, Peers peers, Trust trust)
    : context_(require(SSL_CTX_new(TLS_method()), "cannot set up TLS"), SSL_CTX_free),
      peers_(peers), trust_(std::move(trust)) {
    if (peers == Peers::members && (files.ca.empty() || files.cert.empty() || files.key.empty())) {
        throw std::runtime_error("TLS needs three files: a CA, a certificate and its key");
    }
    set_protocol(context_.get(), peers);
    SSL_CTX_set_keylog_callback(context_.get(), Session::note_secret);
    if (!files.ca.empty() || peers == Peers::foreign) {
        add_authorities(context_.get(), files.ca);
        const int insistence = peers == Peers::members ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
        SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER | insistence, nullptr);
    }
    const Owned<X509> own = files.cert.empty() ? nullptr : present(context_.get(), files);
    try {
        identity_ = peers == Peers::members ? identity_in(*own) : Identity{};
    } catch (const std::runtime_error& error) {
        throw std::runtime_error(files.cert + ": " + error.what());
    }
}

} // namespace trunkline::tls
