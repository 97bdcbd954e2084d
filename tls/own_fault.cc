// Judges a context's own certificate as its peers will.

#include "tls/certificate.hh"
#include "tls/context.hh"
#include "tls/failure.hh"
#include "tls/session.hh"

#include <openssl/ssl.h>

#include <vector>

namespace trunkline::tls {
namespace {

/// One end of a connection in memory.
class LoopbackStream final : public BufferedStream {
public:
    LoopbackStream(std::vector<std::byte>& in, std::vector<std::byte>& out) : in_(in), out_(out) {}

    std::size_t read(MutableBytes into) override {
        Bytes arrived(in_);
        const std::size_t count = move_bytes(arrived, into);
        in_.erase(in_.begin(), in_.begin() + static_cast<std::ptrdiff_t>(count));
        return count;
    }
    std::size_t writable() const override { return room_.size(); }
    std::byte* claim() override { return room_.data(); }
    void commit(std::size_t size) override { out_.insert(out_.end(), claim(), claim() + size); }
    void flush() override {}
    std::string_view end_reason() const override { return {}; }

private:
    std::vector<std::byte>& in_;
    std::vector<std::byte>& out_;
    std::vector<std::byte> room_ = std::vector<std::byte>(Session::memory_bytes);
};

/// It finds what no check of the chain does, such as a key that TLS 1.3 cannot sign with.
bool can_link_with_itself(const Context& context) {
    constexpr int flights = 4; // Two, and more if the first choice of group is refused.
    std::vector<std::byte> up;
    std::vector<std::byte> down;
    LoopbackStream near(down, up);
    LoopbackStream far(up, down);
    Session dialler(context, Role::dialler, near);
    Session acceptor(context, Role::acceptor, far);
    for (int flight = 0; flight < flights; ++flight) {
        dialler.handshake();
        acceptor.handshake();
    }
    ERR_clear_error();
    return dialler.handshake() && acceptor.handshake();
}

std::string_view explain_purpose(X509_STORE_CTX& check) {
    X509* const certificate = X509_STORE_CTX_get_current_cert(&check);
    if (X509_STORE_CTX_get_error_depth(&check) > 0) {
        return "a CA in its chain may not sign for both serverAuth and clientAuth";
    }
    const std::uint32_t uses = X509_get_extended_key_usage(certificate);
    if ((uses & XKU_SSL_CLIENT) == 0) {
        return "its extendedKeyUsage lacks clientAuth; a gateway's needs serverAuth and clientAuth";
    }
    if ((uses & XKU_SSL_SERVER) == 0) {
        return "its extendedKeyUsage lacks serverAuth; a gateway's needs serverAuth and clientAuth";
    }
    return (X509_get_key_usage(certificate) & KU_DIGITAL_SIGNATURE) == 0
               ? "its keyUsage lacks digitalSignature"
               : "its nsCertType must have both server and client";
}

} // namespace

std::string_view Context::own_fault() const {
    constexpr std::string_view cannot_check = "cannot check our own certificate";
    STACK_OF(X509)* chain = nullptr;
    SSL_CTX_get0_chain_certs(context_.get(), static_cast<void*>(&chain));
    // A gateway both accepts links and dials them.
    for (const int purpose : {X509_PURPOSE_SSL_SERVER, X509_PURPOSE_SSL_CLIENT}) {
        const Owned<X509_STORE_CTX> check(require(X509_STORE_CTX_new(), cannot_check));
        require(X509_STORE_CTX_init(check.get(), SSL_CTX_get_cert_store(context_.get()),
                                    SSL_CTX_get0_certificate(context_.get()), chain),
                cannot_check);
        require(X509_STORE_CTX_set_purpose(check.get(), purpose), cannot_check);
        X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(check.get()),
                                         SSL_CTX_get_security_level(context_.get()));
        const bool is_sound = X509_verify_cert(check.get()) == 1;
        ERR_clear_error();
        if (const int error = X509_STORE_CTX_get_error(check.get()); !is_sound) {
            return error == X509_V_ERR_INVALID_PURPOSE ? explain_purpose(*check)
                                                       : explain_certificate_error(error);
        }
        if (!trust_.fault_in(cert_chain_in(*check)).empty()) {
            return "it has been revoked";
        }
    }
    return can_link_with_itself(*this) ? ""
                                       : "TLS 1.3 cannot use it; its key must be P-256, P-384, "
                                         "P-521, Ed25519, Ed448 or RSA";
}

} // namespace trunkline::tls
