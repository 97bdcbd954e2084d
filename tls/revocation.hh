#pragma once

#include "tls/authority.hh"

namespace trunkline::tls {

struct RevocationList {
    std::string path;
    int size; // How many certificates it names.
};

/// Adds the certificates in those files to crl.pem beside the authority, and signs it anew for
/// `days`. With none it only does the latter, which also makes a first, empty list.
RevocationList revoke_certificates(const std::string& dir, const std::vector<std::string>& paths,
                                   int days = certificate_days_default);

} // namespace trunkline::tls
