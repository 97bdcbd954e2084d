#include "tls/session.hh"

#include "tls/certificate.hh"
#include "tls/failure.hh"
#include "tls/stream_bio.hh"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>

namespace trunkline::tls {
namespace {

constexpr std::string_view proof_label = "EXPORTER-trunkline-secret-proof";

cipher::Suite suite_of(const SSL& ssl) {
    switch (SSL_CIPHER_get_cipher_nid(SSL_get_current_cipher(&ssl))) {
    case NID_aes_128_gcm:
        return cipher::Suite::aes_128_gcm;
    case NID_aes_256_gcm:
        return cipher::Suite::aes_256_gcm;
    default:
        return cipher::Suite::chacha20_poly1305; // The context offers no fourth.
    }
}

} // namespace

Session::Session(const Context& context, Role role, BufferedStream& below)
    : ssl_(require(SSL_new(context.context_.get()), "cannot start a TLS session"), SSL_free),
      below_(&below), role_(role), peers_(context.peers_), trust_(context.trust_) {
    BIO* bio = make_stream_bio(below).release();
    SSL_set_bio(ssl_.get(), bio, bio);
    SSL_set_app_data(ssl_.get(), this);
    SSL_set_verify(ssl_.get(), SSL_get_verify_mode(ssl_.get()), check_certificate);
    if (role == Role::dialler) {
        SSL_set_connect_state(ssl_.get());
    } else {
        SSL_set_accept_state(ssl_.get());
    }
}

void Session::expect_host(const std::string& host) {
    require(SSL_set1_host(ssl_.get(), host.c_str()), "cannot check the name " + host);
}

bool Session::handshake() {
    if (!is_established() && failure_.empty()) {
        const int result = SSL_do_handshake(ssl_.get());
        const int wanted = SSL_get_error(ssl_.get(), result);
        if (result != 1 && wanted != SSL_ERROR_WANT_READ && wanted != SSL_ERROR_WANT_WRITE) {
            fail_handshake();
        } else if (result == 1) {
            take_over_records();
        }
    }
    below_->flush();
    return is_established();
}

/// The key log is OpenSSL's only way to give out traffic secrets. A line is a name, the client's
/// random and the secret, the last two in hex digits.
void Session::note_secret(const SSL* ssl, const char* line) {
    const std::string_view text(line);
    const bool is_diallers = text.starts_with("CLIENT_TRAFFIC_SECRET_0 ");
    if (!is_diallers && !text.starts_with("SERVER_TRAFFIC_SECRET_0 ")) {
        return;
    }
    std::array<unsigned char, cipher::Secret::bytes_max> secret{};
    std::size_t size = 0;
    if (OPENSSL_hexstr2buf_ex(secret.data(), secret.size(), &size, line + text.rfind(' ') + 1,
                              '\0') == 1) {
        static_cast<Session*>(SSL_get_app_data(ssl))->secrets_[is_diallers ? 0 : 1] =
            cipher::Secret(object_bytes(secret).first(size));
    }
    OPENSSL_cleanse(secret.data(), secret.size());
}

void Session::take_over_records() {
    const int limit = SSL_SESSION_get_max_fragment_length(SSL_get_session(ssl_.get()));
    if (limit >= TLSEXT_max_fragment_length_512 && limit <= TLSEXT_max_fragment_length_4096) {
        failure_ = "the peer asked for short TLS records, which are not supported";
        return;
    }
    if (SSL_version(ssl_.get()) < TLS1_3_VERSION) {
        older_records_.emplace(*ssl_);
        return;
    }
    const bool is_acceptor = role_ == Role::acceptor;
    writer_.emplace(suite_of(*ssl_), secrets_[is_acceptor ? 1 : 0]);
    reader_.emplace(suite_of(*ssl_), secrets_[is_acceptor ? 0 : 1], role_);
    secrets_ = {};
    // OpenSSL has the same keys, so a record of its own would repeat one of our nonces.
    SSL_set_bio(ssl_.get(), nullptr, nullptr);
}

/// OpenSSL calls this for each fault that it finds, and for each sound certificate, the leaf last.
int Session::check_certificate(int is_trusted, X509_STORE_CTX* chain) {
    auto* ssl =
        static_cast<SSL*>(X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx()));
    auto& session = *static_cast<Session*>(SSL_get_app_data(ssl));
    if (is_trusted == 0) {
        session.failure_ = explain_certificate_error(X509_STORE_CTX_get_error(chain));
        return 0;
    }
    if (X509_STORE_CTX_get_error_depth(chain) == 0 && session.peers_ != Peers::foreign &&
        !session.admit_peer(chain)) {
        const bool is_revoked = session.failure_ == certificate_revoked;
        X509_STORE_CTX_set_error(chain,
                                 is_revoked ? X509_V_ERR_CERT_REVOKED : X509_V_ERR_CERT_REJECTED);
        return 0;
    }
    return 1;
}

bool Session::admit_peer(X509_STORE_CTX* chain) {
    try {
        peer_ = identity_in(*X509_STORE_CTX_get0_cert(chain));
        cert_chain_ = cert_chain_in(*chain);
    } catch (const std::runtime_error& error) {
        bad_names_ = std::string("the peer's certificate has bad names: ") + error.what();
        failure_ = bad_names_;
        return false;
    }
    if (role_ == Role::dialler && !peer_.is_gateway) {
        failure_ = not_a_gateway;
        return false;
    }
    failure_ = trust_.fault_in(cert_chain_);
    return failure_.empty();
}

void Session::move_to(BufferedStream& below) {
    assert(is_established());
    below_ = &below;
    if (older_records_) {
        BIO* bio = make_stream_bio(below).release();
        SSL_set_bio(ssl_.get(), bio, bio);
    } else {
        ssl_.reset();
    }
}

cipher::Secret Session::export_secret(std::string_view label, Role role) const {
    constexpr std::string_view cannot = "cannot derive a secret from the TLS session";
    require(is_established() && ssl_, cannot);
    const auto context = static_cast<unsigned char>(role);
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
    require(SSL_export_keying_material(ssl_.get(), bytes.data(), bytes.size(), label.data(),
                                       label.size(), &context, sizeof context, 1),
            cannot);
    const cipher::Secret secret(object_bytes(bytes));
    OPENSSL_cleanse(bytes.data(), bytes.size());
    return secret;
}

std::string Session::prove(std::string_view secret, Role prover) const {
    const cipher::Secret key = export_secret(proof_label, prover);
    std::array<unsigned char, SHA256_DIGEST_LENGTH> proof{};
    require(HMAC(EVP_sha256(), key.bytes().data(), static_cast<int>(key.bytes().size()),
                 reinterpret_cast<const unsigned char*>(secret.data()), secret.size(), proof.data(),
                 nullptr),
            "cannot prove a secret");
    std::array<char, 2 * proof.size() + 1> digits{};
    OPENSSL_buf2hexstr_ex(digits.data(), digits.size(), nullptr, proof.data(), proof.size(), '\0');
    return digits.data();
}

bool Session::verify(std::string_view secret, Role prover, std::string_view proof) const {
    return is_same_secret(proof, prove(secret, prover));
}

std::size_t Session::read(MutableBytes into) {
    if (!is_open()) {
        return 0;
    }
    if (older_records_) {
        const std::size_t count = older_records_->read(into);
        failure_ = older_records_->failure();
        return count;
    }
    const std::size_t count = reader_->read(*below_, into);
    if (reader_->take_rekey_request()) {
        writer_->rekey_soon();
    }
    failure_ = reader_->failure();
    if (const std::optional<Alert> alert = reader_->alert()) {
        writer_->send_alert(*below_, *alert);
        below_->flush();
    }
    return count;
}

std::size_t Session::writable() const {
    return writer_          ? writer_->writable(below_->writable())
           : older_records_ ? older_records_->writable(below_->writable())
                            : 0;
}

void Session::write(Bytes bytes) {
    if (is_open()) {
        writer_ ? writer_->write(*below_, bytes) : older_records_->write(bytes);
    }
}

void Session::flush() {
    if (is_open() && older_records_) {
        older_records_->send_gathered();
        failure_ = older_records_->failure();
    } else if (is_open()) {
        writer_->send_gathered(*below_);
        failure_ = writer_->has_overrun() ? "more was written than the stream had room for" : "";
    }
    below_->flush();
}

std::string_view Session::end_reason() const {
    return failure_.empty() ? below_->end_reason() : failure_;
}

void Session::fail_handshake() {
    if (failure_.empty()) {
        // A fatal alert marks the session as shut down too, but leaves an error.
        const unsigned long error = ERR_peek_last_error();
        const bool was_closed = (SSL_get_shutdown(ssl_.get()) & SSL_RECEIVED_SHUTDOWN) != 0;
        failure_ = was_closed && error == 0 ? closed_by_peer : explain_protocol_error(error);
    }
    ERR_clear_error();
    below_->flush(); // Our alert tells the peer why.
}

bool is_same_secret(std::string_view given, std::string_view secret) {
    return given.size() == secret.size() &&
           CRYPTO_memcmp(given.data(), secret.data(), secret.size()) == 0;
}

} // namespace trunkline::tls
