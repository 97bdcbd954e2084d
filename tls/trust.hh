#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trunkline::tls {

struct Files;

/// What is kept of a certificate in a chain that has been verified.
struct CertId {
    std::string serial; // With its issuer.
    std::string key;    // A digest.

    bool operator==(const CertId&) const = default;
};

/// From a peer's own certificate up to the CA that was trusted. Empty if it showed none.
using CertChain = std::vector<CertId>;

/// The CAs in force and what they have revoked. It judges open connections as well as new ones, by
/// a few look-ups and no cryptography. It never changes, so threads can share it.
class Trust {
public:
    /// Finds fault with nobody.
    Trust() = default;

    /// `crl` may be empty. Each list in it must be from a CA in `files.ca` or in `files.cert`'s
    /// chain. Throws std::runtime_error, naming the file and the cause.
    Trust(const Files& files, const std::string& crl);

    /// Why that peer is not to be served, or nothing. Dates play no part.
    std::string_view fault_in(const CertChain& cert_chain) const;

    /// When the first list is due for renewal, in Unix seconds. It still holds after that.
    std::optional<std::int64_t> list_expiry() const { return list_expiry_; }

private:
    struct Sets;

    std::shared_ptr<const Sets> sets_;
    std::optional<std::int64_t> list_expiry_;
};

/// When the first of a PEM file's certificates expires, in Unix seconds. Throws std::runtime_error.
std::int64_t expiry_of(const std::string& path);

} // namespace trunkline::tls
