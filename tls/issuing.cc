#include "tls/issuing.hh"

#include "base/os/random.hh"
#include "base/os/whole_file.hh"
#include "tls/authority.hh"
#include "tls/pem.hh"

#include <openssl/pem.h>

namespace trunkline::tls {

Credentials start_certificate(std::chrono::system_clock::time_point issued_at, int days) {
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
    std::time_t time = std::chrono::system_clock::to_time_t(issued_at);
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

Owned<X509_NAME> name_of(const std::string& organization, const std::string& unit,
                         const std::string& common_name) {
    Owned<X509_NAME> name(require(X509_NAME_new(), cannot_make));
    add_to_name(*name, NID_organizationName, organization);
    add_to_name(*name, NID_organizationalUnitName, unit);
    add_to_name(*name, NID_commonName, common_name);
    return name;
}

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

std::string pem_text(const std::function<long(BIO*)>& write_pem) {
    const Owned<BIO> bio(require(BIO_new(BIO_s_mem()), cannot_make));
    require(write_pem(bio.get()), cannot_make);
    char* text = nullptr;
    const long size = BIO_get_mem_data(bio.get(), &text);
    return {text, text + size};
}

Files files_of(const std::filesystem::path& dir, const std::string& name) {
    return {.ca = dir / "ca.pem", .cert = dir / (name + ".pem"), .key = dir / (name + ".key")};
}

void save(const Credentials& made, const Files& files, bool replace, const X509* intermediate) {
    const std::string key = pem_text([&](BIO* to) {
        return PEM_write_bio_PrivateKey(to, made.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    });
    const std::string certificate = pem_text([&](BIO* to) {
        return PEM_write_bio_X509(to, made.certificate.get()) == 1 &&
               (intermediate == nullptr || PEM_write_bio_X509(to, intermediate) == 1);
    });
    write_whole_file(files.key, key, 0600, IfPresent{replace});
    write_whole_file(files.cert, certificate, 0644, IfPresent{replace});
}

Credentials load_authority(const std::string& dir) {
    const Files files = files_of(dir, "ca");
    if (std::error_code error; !std::filesystem::exists(files.cert, error) && !error) {
        throw std::runtime_error(files.cert + " does not exist: run `trunkline cert init` first");
    }
    Credentials authority{.certificate = std::move(read_certificates(files.cert).front())};
    authority.key = read_key(files.key, *authority.certificate, files.cert);
    if (X509_cmp_current_time(X509_get0_notAfter(authority.certificate.get())) < 0) {
        throw std::runtime_error(files.cert + " has expired, so nobody would accept what it signs");
    }
    return authority;
}

} // namespace trunkline::tls
