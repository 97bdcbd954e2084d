#include "tls/session.hh"

#include "tls/certificate.hh"
#include "tls/failure.hh"
#include "tls/stream_bio.hh"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>

#include <algorithm>

namespace trunkline::tls {
namespace {

/// A record's header, content type and tag.
constexpr std::size_t sealing_bytes = 5 + 1 + 16;
constexpr std::size_t key_update_bytes = sealing_bytes + 5;
/// The peer can ask for a KeyUpdate ahead of any record, so each leaves room for one.
constexpr std::size_t overhead_bytes = sealing_bytes + key_update_bytes;

constexpr std::string_view proof_label = "EXPORTER-trunkline-secret-proof";

std::size_t minus_or_zero(std::size_t from, std::size_t amount) {
    return from - std::min(from, amount);
}

} // namespace

Session::Session(const Context& context, Role role, ByteStream& below)
    : ssl_(require(SSL_new(context.context_.get()), "cannot start a TLS session"), SSL_free),
      below_(&below), peers_(context.peers_), trust_(context.trust_) {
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
    if (!is_established_ && failure_.empty()) {
        const int result = SSL_do_handshake(ssl_.get());
        const int wanted = SSL_get_error(ssl_.get(), result);
        if (result != 1 && wanted != SSL_ERROR_WANT_READ && wanted != SSL_ERROR_WANT_WRITE) {
            fail();
        } else if (result == 1) {
            // writable() counts on records of the full size.
            const int limit = SSL_SESSION_get_max_fragment_length(SSL_get_session(ssl_.get()));
            if (limit >= TLSEXT_max_fragment_length_512 &&
                limit <= TLSEXT_max_fragment_length_4096) {
                failure_ = "the peer asked for short TLS records, which are not supported";
            }
            is_established_ = failure_.empty();
        }
    }
    below_->flush();
    return is_established_;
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
    if (SSL_is_server(ssl_.get()) == 0 && !peer_.is_gateway) {
        failure_ = not_a_gateway;
        return false;
    }
    failure_ = trust_.fault_in(cert_chain_);
    return failure_.empty();
}

void Session::move_to(ByteStream& below) {
    below_ = &below;
    BIO_set_data(SSL_get_rbio(ssl_.get()), below_);
}

std::string Session::prove(std::string_view secret, Role prover) const {
    require(is_established_, "cannot prove a secret before the handshake");
    const auto role = static_cast<unsigned char>(prover);
    std::array<unsigned char, SHA256_DIGEST_LENGTH> key{};
    require(SSL_export_keying_material(ssl_.get(), key.data(), key.size(), proof_label.data(),
                                       proof_label.size(), &role, sizeof role, 1),
            "cannot prove a secret");
    std::array<unsigned char, SHA256_DIGEST_LENGTH> proof{};
    require(HMAC(EVP_sha256(), key.data(), key.size(),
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

void Session::rekey_every(std::uint64_t records) {
    records_per_key_ = std::max<std::uint64_t>(records, 1);
    records_left_ = std::min(records_left_, records_per_key_);
}

std::size_t Session::read(MutableBytes into) {
    std::size_t total = 0;
    while (total < into.size() && is_established_ && failure_.empty()) {
        std::size_t count = 0;
        if (SSL_read_ex(ssl_.get(), into.data() + total, into.size() - total, &count) != 1) {
            // Unlike SSL_get_error(), this is not misled by what others left in the error queue.
            if (!SSL_want_read(ssl_.get())) {
                fail();
            }
            break;
        }
        total += count;
    }
    return total;
}

std::size_t Session::writable() const {
    if (!is_established_) {
        return 0;
    }
    constexpr std::size_t sealed_bytes = record_bytes + overhead_bytes;
    const std::size_t owed = staged_bytes_ > 0 ? staged_bytes_ + overhead_bytes : 0;
    const std::size_t room = minus_or_zero(below_->writable(), owed);
    return room / sealed_bytes * record_bytes + minus_or_zero(room % sealed_bytes, overhead_bytes);
}

void Session::write(Bytes bytes) {
    if (staged_bytes_ > 0) {
        const std::size_t count = std::min(bytes.size(), record_bytes - staged_bytes_);
        store(stage_.data() + staged_bytes_, bytes.first(count));
        staged_bytes_ += count;
        if (staged_bytes_ < record_bytes) {
            return;
        }
        send_stage();
        bytes = bytes.subspan(count);
    }
    for (; bytes.size() >= record_bytes; bytes = bytes.subspan(record_bytes)) {
        send_record(bytes.first(record_bytes));
    }
    store(stage_.data(), bytes);
    staged_bytes_ = bytes.size();
}

void Session::flush() {
    if (staged_bytes_ > 0) {
        send_stage();
    }
    below_->flush();
}

std::string_view Session::end_reason() const {
    return failure_.empty() ? below_->end_reason() : failure_;
}

void Session::send_stage() {
    send_record({stage_.data(), staged_bytes_});
    staged_bytes_ = 0;
}

void Session::send_record(Bytes plaintext) {
    // A stream that has ended may have lost its room, and may still hold bytes for read().
    if (!failure_.empty() || !below_->end_reason().empty()) {
        return;
    }
    if (records_left_ == 0) {
        if (SSL_key_update(ssl_.get(), SSL_KEY_UPDATE_NOT_REQUESTED) != 1) {
            fail();
            return;
        }
        records_left_ = records_per_key_;
        key_updates_.add();
    }
    --records_left_;
    if (SSL_write(ssl_.get(), plaintext.data(), static_cast<int>(plaintext.size())) <= 0) {
        if (SSL_want_write(ssl_.get())) {
            failure_ = "more was written than the stream had room for";
        }
        fail();
    }
}

void Session::fail() {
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
