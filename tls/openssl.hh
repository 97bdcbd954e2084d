#pragma once

// Ownership and error checks for OpenSSL's objects. Private to this folder.

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace trunkline::tls {

struct Free {
    void operator()(ASN1_STRING* value) const { ASN1_STRING_free(value); }
    void operator()(BIO* bio) const { BIO_free(bio); }
    void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
    void operator()(GENERAL_NAMES* names) const { GENERAL_NAMES_free(names); }
    void operator()(X509* certificate) const { X509_free(certificate); }
    void operator()(X509_CRL* list) const { X509_CRL_free(list); }
    void operator()(X509_EXTENSION* extension) const { X509_EXTENSION_free(extension); }
    void operator()(X509_NAME* name) const { X509_NAME_free(name); }
    void operator()(X509_REVOKED* entry) const { X509_REVOKED_free(entry); }
    void operator()(X509_STORE_CTX* check) const { X509_STORE_CTX_free(check); }
    void operator()(unsigned char* bytes) const { OPENSSL_free(bytes); }
};

template <typename T>
using Owned = std::unique_ptr<T, Free>;

/// Throws `what` with OpenSSL's reason, unless the call that gave `result` succeeded.
inline void require(long result, std::string_view what) {
    if (result <= 0) {
        const char* reason = ERR_reason_error_string(ERR_peek_last_error());
        ERR_clear_error();
        throw std::runtime_error(std::string(what) + ": " + (reason ? reason : "OpenSSL failed"));
    }
}

template <typename T>
T* require(T* result, std::string_view what) {
    require(result != nullptr ? 1 : 0, what);
    return result;
}

} // namespace trunkline::tls
