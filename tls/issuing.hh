#pragma once

// The steps of making a certificate and its files, for the rest of tls/.

#include "tls/context.hh"
#include "tls/openssl.hh"

#include <chrono>
#include <filesystem>
#include <functional>
#include <vector>

namespace trunkline::tls {

inline constexpr std::string_view cannot_make = "cannot make a certificate";
inline constexpr std::string_view loopback_names = "DNS:localhost,IP:127.0.0.1,IP:::1";

struct Credentials {
    Owned<X509> certificate;
    Owned<EVP_PKEY> key;
};

/// An extension in the syntax of openssl.cnf.
struct Extension {
    int nid;
    std::string value;
};

/// A new key, and a certificate for it that lacks only its subject and signature.
Credentials start_certificate(std::chrono::system_clock::time_point issued_at, int days);

void add_to_name(X509_NAME& name, int nid, const std::string& text);
Owned<X509_NAME> name_of(const std::string& organization, const std::string& unit,
                         const std::string& common_name);

void sign(X509& certificate, const Credentials& issuer, std::vector<Extension> extensions);

std::string pem_text(const std::function<long(BIO*)>& write_pem);

Files files_of(const std::filesystem::path& dir, const std::string& name);

/// `intermediate` follows the certificate in its file, unless it is null.
void save(const Credentials& made, const Files& files, bool replace,
          const X509* intermediate = nullptr);

/// The one in `dir`, unless it has expired.
Credentials load_authority(const std::string& dir);

} // namespace trunkline::tls
