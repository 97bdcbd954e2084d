#pragma once

// Reads PEM files. Failures are std::runtime_error, naming the file and the cause.

#include "tls/openssl.hh"

#include <vector>

namespace trunkline::tls {

/// One or more, in the file's order.
std::vector<Owned<X509>> read_certificates(const std::string& path);
std::vector<Owned<X509_CRL>> read_revocation_lists(const std::string& path);

/// The key of `certificate`, which came from `certificate_path`.
Owned<EVP_PKEY> read_key(const std::string& path, const X509& certificate,
                         const std::string& certificate_path);

} // namespace trunkline::tls
