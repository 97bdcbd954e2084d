#pragma once

// A small certificate authority, kept in a folder as ca.pem and ca.key. Its functions throw
// std::invalid_argument for a bad request, and std::runtime_error for trouble with a file.

#include "tls/context.hh"

#include <chrono>
#include <vector>

namespace trunkline::tls {

inline constexpr int authority_days_default = 3650;
inline constexpr int certificate_days_default = 825;
inline constexpr int days_max = 36500;

struct CertificateRequest {
    Identity identity;
    /// DNS names and IP addresses of a gateway, for clients that check them. Localhost is implied.
    std::vector<std::string> hosts;
    int days = certificate_days_default;
    /// Whether to replace an earlier certificate of this node.
    bool force = false;
    std::chrono::system_clock::time_point issued_at = std::chrono::system_clock::now();
};

/// Creates `dir` if need be, and returns the path of ca.pem. Never replaces an authority.
std::string create_authority(const std::string& dir, int days = authority_days_default);

/// Writes <node>.pem and <node>.key beside the authority.
Files issue_certificate(const std::string& dir, const CertificateRequest& request);

struct RevocationList {
    std::string path;
    int size; // How many certificates it names.
};

/// Adds the certificates in those files to crl.pem beside the authority, and signs it anew for
/// `days`. With none it only does the latter, which also makes a first, empty list.
RevocationList revoke_certificates(const std::string& dir, const std::vector<std::string>& paths,
                                   int days = certificate_days_default);

} // namespace trunkline::tls
