#pragma once

#include "tls/identity.hh"
#include "tls/openssl.hh"
#include "tls/trust.hh"

namespace trunkline::tls {

/// Throws std::runtime_error if the subject lacks a name, repeats one, or has one that is invalid.
Identity identity_in(const X509& certificate);

/// Of the chain that a verification has built.
CertChain cert_chain_in(const X509_STORE_CTX& check);

/// The two parts of a CertId.
std::string serial_of(const X509& certificate);
std::string serial_under(const X509_NAME& issuer, const ASN1_INTEGER& serial);
std::string key_digest_of(const X509& certificate);

bool has_signed(const X509& authority, X509_CRL& list);

} // namespace trunkline::tls
