#include "tls/authority.hh"

#include "tls/certificate.hh"
#include "tls/pem.hh"
#include "tls/random.hh"
#include "wire/descriptor.hh"
#include "wire/whole_file.hh"

#include <openssl/pem.h>

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

namespace trunkline::tls {
namespace {

namespace fs = std::filesystem;
using WallClock = std::chrono::system_clock;

constexpr std::string_view cannot_make = "cannot make a certificate";
constexpr std::string_view cannot_list = "cannot make a revocation list";
constexpr std::string_view loopback_names = "DNS:localhost,IP:127.0.0.1,IP:::1";

struct Credentials {
    Owned<X509> certificate;
    Owned<EVP_PKEY> key;
};

Credentials start_certificate(WallClock::time_point issued_at, int days) {
    if (days < 1 || days > days_max) {
        throw std::invalid_argument("a certificate lasts 1 to " + std::to_string(days_max) +
                                    " days");
    }
    Credentials made;
    made.certificate.reset(require(X509_new(), cannot_make));
    made.key.reset(require(EVP_EC_gen("P-256"), "cannot make a key"));
    X509* certificate = made.certificate.get();
    require(X509_set_version(certificate, X509_VERSION_3), cannot_make);
    require(ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_u64() | 1U),
            cannot_make);
    require(X509_set_pubkey(certificate, made.key.get()), cannot_make);
    // Valid from the day before, so that a host whose clock is behind accepts it.
    std::time_t time = WallClock::to_time_t(issued_at);
    require(X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, &time), cannot_make);
    require(X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, &time), cannot_make);
    return made;
}

void add_to_name(X509_NAME& name, int nid, const std::string& text) {
    require(X509_NAME_add_entry_by_NID(&name, nid, MBSTRING_UTF8,
                                       reinterpret_cast<const unsigned char*>(text.c_str()), -1, -1,
                                       0),
            cannot_make);
}

Owned<X509_NAME> name_of(const Subject& subject) {
    Owned<X509_NAME> name(require(X509_NAME_new(), cannot_make));
    add_to_name(*name, NID_organizationName, subject.organization);
    add_to_name(*name, NID_organizationalUnitName, subject.unit);
    add_to_name(*name, NID_commonName, subject.common_name);
    return name;
}

/// An extension in the syntax of openssl.cnf.
struct Extension {
    int nid;
    std::string value;
};

void sign(X509& certificate, const Credentials& issuer, std::vector<Extension> extensions) {
    require(X509_set_issuer_name(&certificate, X509_get_subject_name(issuer.certificate.get())),
            cannot_make);
    X509V3_CTX context{};
    X509V3_set_ctx(&context, issuer.certificate.get(), &certificate, nullptr, nullptr, 0);
    extensions.push_back({NID_subject_key_identifier, "hash"});
    for (const auto& [nid, value] : extensions) {
        const Owned<X509_EXTENSION> extension(
            require(X509V3_EXT_nconf_nid(nullptr, &context, nid, value.c_str()), cannot_make));
        require(X509_add_ext(&certificate, extension.get(), -1), cannot_make);
    }
    require(X509_sign(&certificate, issuer.key.get(), EVP_sha256()), cannot_make);
}

/// The check also keeps a host from adding entries of its own to the list.
std::string alternative_name(const std::string& host) {
    const auto consists_of = [&](std::string_view punctuation) {
        return !host.empty() && std::ranges::all_of(host, [&](unsigned char c) {
            return std::isalnum(c) != 0 || punctuation.find(static_cast<char>(c)) != host.npos;
        });
    };
    ASN1_OCTET_STRING* address = consists_of(".:") ? a2i_IPADDRESS(host.c_str()) : nullptr;
    if (address != nullptr) {
        ASN1_OCTET_STRING_free(address);
        return "IP:" + host;
    }
    if (consists_of(".-_*") && host.size() <= 253) {
        return "DNS:" + host;
    }
    throw std::invalid_argument("a host must be one DNS name or IP address, without a port");
}

std::vector<Extension> extensions_for(const CertificateRequest& request) {
    const bool is_gateway = request.identity.is_gateway;
    std::vector<Extension> extensions = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, is_gateway ? "serverAuth,clientAuth" : "clientAuth"},
        {NID_authority_key_identifier, "keyid,issuer"},
    };
    if (is_gateway) {
        std::string names = std::string(loopback_names).append(",URI:").append(gateway_uri);
        for (const std::string& host : request.hosts) {
            names.append(",").append(alternative_name(host));
        }
        extensions.push_back({NID_subject_alt_name, names});
    } else if (!request.hosts.empty()) {
        throw std::invalid_argument("only a gateway's certificate names hosts");
    }
    return extensions;
}

template <typename WritePem>
std::string pem_text(WritePem write_pem) {
    const Owned<BIO> bio(require(BIO_new(BIO_s_mem()), cannot_make));
    require(write_pem(bio.get()), cannot_make);
    char* text = nullptr;
    const long size = BIO_get_mem_data(bio.get(), &text);
    return {text, text + size};
}

/// `intermediate` follows the certificate in its file, unless it is null.
void save(const Credentials& made, const Files& files, bool replace,
          const X509* intermediate = nullptr) {
    const std::string key = pem_text([&](BIO* to) {
        return PEM_write_bio_PrivateKey(to, made.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    });
    const std::string certificate = pem_text([&](BIO* to) {
        return PEM_write_bio_X509(to, made.certificate.get()) == 1 &&
               (intermediate == nullptr || PEM_write_bio_X509(to, intermediate) == 1);
    });
    wire::write_whole_file(files.key, key, 0600, wire::IfPresent{replace});
    wire::write_whole_file(files.cert, certificate, 0644, wire::IfPresent{replace});
}

Files files_of(const fs::path& dir, const std::string& name) {
    return {.ca = dir / "ca.pem", .cert = dir / (name + ".pem"), .key = dir / (name + ".key")};
}

void require_absent(const Files& files, std::string_view advice) {
    for (const std::string& path : {files.cert, files.key}) {
        if (std::error_code ignored; fs::exists(fs::symlink_status(path, ignored))) {
            throw std::runtime_error(path + " exists already: " + std::string(advice));
        }
    }
}

Credentials load_authority(const std::string& dir) {
    const Files files = files_of(dir, "ca");
    if (std::error_code error; !fs::exists(files.cert, error) && !error) {
        throw std::runtime_error(files.cert + " does not exist: run `trunkline cert init` first");
    }
    Credentials authority{.certificate = std::move(read_certificates(files.cert).front())};
    authority.key = read_key(files.key, *authority.certificate, files.cert);
    if (X509_cmp_current_time(X509_get0_notAfter(authority.certificate.get())) < 0) {
        throw std::runtime_error(files.cert + " has expired, so nobody would accept what it signs");
    }
    return authority;
}

Owned<X509_CRL> load_list(const std::string& path, const X509& authority) {
    if (!fs::exists(path)) {
        Owned<X509_CRL> list(require(X509_CRL_new(), cannot_list));
        require(X509_CRL_set_version(list.get(), X509_CRL_VERSION_2), cannot_list);
        require(X509_CRL_set_issuer_name(list.get(), X509_get_subject_name(&authority)),
                cannot_list);
        return list;
    }
    std::vector<Owned<X509_CRL>> lists = read_revocation_lists(path);
    if (lists.size() > 1 || !has_signed(authority, *lists.front())) {
        throw std::runtime_error(path + " must hold this CA's list, and no other");
    }
    return std::move(lists.front());
}

void add_to_list(X509_CRL& list, X509& certificate, ASN1_TIME& now) {
    ASN1_INTEGER* serial = X509_get_serialNumber(&certificate);
    if (X509_CRL_get0_by_serial(&list, nullptr, serial) != 0) {
        return;
    }
    Owned<X509_REVOKED> entry(require(X509_REVOKED_new(), cannot_list));
    require(X509_REVOKED_set_serialNumber(entry.get(), serial), cannot_list);
    require(X509_REVOKED_set_revocationDate(entry.get(), &now), cannot_list);
    require(X509_CRL_add0_revoked(&list, entry.release()), cannot_list);
}

// RFC 5280, section 5.2, asks for both extensions.
void sign_list(X509_CRL& list, const Credentials& authority, const ASN1_TIME& now, int days) {
    const Owned<ASN1_TIME> due(require(X509_time_adj_ex(nullptr, days, 0, nullptr), cannot_list));
    require(X509_CRL_set1_lastUpdate(&list, &now), cannot_list);
    require(X509_CRL_set1_nextUpdate(&list, due.get()), cannot_list);

    Owned<ASN1_INTEGER> number(
        static_cast<ASN1_INTEGER*>(X509_CRL_get_ext_d2i(&list, NID_crl_number, nullptr, nullptr)));
    const long last = number ? ASN1_INTEGER_get(number.get()) : 0;
    if (!number) {
        number.reset(require(ASN1_INTEGER_new(), cannot_list));
        X509V3_CTX context{};
        X509V3_set_ctx(&context, authority.certificate.get(), nullptr, nullptr, &list, 0);
        const Owned<X509_EXTENSION> key_id(require(
            X509V3_EXT_nconf_nid(nullptr, &context, NID_authority_key_identifier, "keyid,issuer"),
            cannot_list));
        require(X509_CRL_add_ext(&list, key_id.get(), -1), cannot_list);
    }
    require(ASN1_INTEGER_set(number.get(), last + 1), cannot_list);
    require(X509_CRL_add1_ext_i2d(&list, NID_crl_number, number.get(), 0, X509V3_ADD_REPLACE),
            cannot_list);
    require(X509_CRL_sign(&list, authority.key.get(), EVP_sha256()), cannot_list);
}

} // namespace

std::string create_authority(const std::string& dir, int days) {
    const Files files = files_of(dir, "ca");
    require_absent(files, "a CA is never replaced, since its certificates would stop working");
    const Credentials made = start_certificate(WallClock::now(), days);
    // A name of its own tells it from other meshes' authorities in a bundle.
    add_to_name(*X509_get_subject_name(made.certificate.get()), NID_commonName,
                "Trunkline CA " + std::to_string(random_u64()));
    sign(*made.certificate, made,
         {{NID_basic_constraints, "critical,CA:TRUE"},
          {NID_key_usage, "critical,keyCertSign,cRLSign"}});
    if (std::error_code error; !fs::create_directories(dir, error) && error) {
        throw std::system_error(error, "cannot create " + dir);
    }
    save(made, files, false);
    return files.ca;
}

Files issue_certificate(const std::string& dir, const CertificateRequest& request) {
    const Identity& identity = request.identity;
    if (const std::string_view error = identity_error(identity); !error.empty()) {
        throw std::invalid_argument(std::string(error));
    }
    const std::vector<Extension> extensions = extensions_for(request);
    const Credentials made = start_certificate(request.issued_at, request.days);
    Files files = files_of(dir, identity.node());
    if (!request.force) {
        require_absent(files, "use --force to replace it");
    }
    const Owned<X509_NAME> subject = name_of({identity.tenant, identity.region, identity.agent});
    require(X509_set_subject_name(made.certificate.get(), subject.get()), cannot_make);
    const Credentials authority = load_authority(dir);
    sign(*made.certificate, authority, extensions);
    // Peers may trust only the root above it.
    X509* issuer = authority.certificate.get();
    save(made, files, request.force, X509_self_signed(issuer, 0) == 1 ? nullptr : issuer);
    return files;
}

RevocationList revoke_certificates(const std::string& dir, const std::vector<std::string>& paths,
                                   int days) {
    const Credentials authority = load_authority(dir);
    // Of two who revoke at once, one would write over the other's entry.
    const wire::Descriptor lock(::open(dir.c_str(), O_RDONLY | O_CLOEXEC));
    ::flock(lock.get(), LOCK_EX);

    const std::string list_path = fs::path(dir) / "crl.pem";
    const Owned<X509_CRL> list = load_list(list_path, *authority.certificate);
    const Owned<ASN1_TIME> now(require(X509_gmtime_adj(nullptr, 0), cannot_list));
    for (const std::string& path : paths) {
        const Owned<X509> certificate = std::move(read_certificates(path).front());
        if (X509_cmp(certificate.get(), authority.certificate.get()) == 0) {
            throw std::runtime_error(path + " is the CA itself: take it out of tls_ca instead");
        }
        if (X509_verify(certificate.get(), authority.key.get()) != 1) {
            ERR_clear_error();
            throw std::runtime_error(
                std::string(path).append(" is not from the CA in ").append(dir));
        }
        add_to_list(*list, *certificate, *now);
    }
    sign_list(*list, authority, *now, days);
    wire::write_whole_file(
        list_path, pem_text([&](BIO* to) { return PEM_write_bio_X509_CRL(to, list.get()); }), 0644);
    return {list_path, std::max(sk_X509_REVOKED_num(X509_CRL_get_REVOKED(list.get())), 0)};
}

Files keep_self_signed(const std::string& dir, const std::string& name, const Subject& subject) {
    Files files = files_of(dir, name);
    files.ca.clear();
    const Owned<X509_NAME> wanted = name_of(subject);
    if (fs::exists(files.cert) && fs::exists(files.key)) {
        const Owned<X509> kept = std::move(read_certificates(files.cert).front());
        if (X509_NAME_cmp(X509_get_subject_name(kept.get()), wanted.get()) == 0 &&
            X509_cmp_current_time(X509_get0_notAfter(kept.get())) > 0) {
            return files;
        }
    }
    const Credentials made = start_certificate(WallClock::now(), authority_days_default);
    require(X509_set_subject_name(made.certificate.get(), wanted.get()), cannot_make);
    sign(*made.certificate, made,
         {{NID_ext_key_usage, "serverAuth"}, {NID_subject_alt_name, std::string(loopback_names)}});
    fs::create_directories(dir);
    save(made, files, true);
    return files;
}

} // namespace trunkline::tls
