#include "tls/authority.hh"

#include "base/os/descriptor.hh"
#include "base/os/whole_file.hh"
#include "tls/certificate.hh"
#include "tls/issuing.hh"
#include "tls/pem.hh"

#include <openssl/pem.h>

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

namespace trunkline::tls {
namespace {

constexpr std::string_view cannot_list = "cannot make a revocation list";

Owned<X509_CRL> load_list(const std::string& path, const X509& authority) {
    if (!std::filesystem::exists(path)) {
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

RevocationList revoke_certificates(const std::string& dir, const std::vector<std::string>& paths,
                                   int days) {
    const Credentials authority = load_authority(dir);
    // Of two who revoke at once, one would write over the other's entry.
    const Descriptor lock(::open(dir.c_str(), O_RDONLY | O_CLOEXEC));
    ::flock(lock.get(), LOCK_EX);

    const std::string list_path = std::filesystem::path(dir) / "crl.pem";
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
    write_whole_file(
        list_path, pem_text([&](BIO* to) { return PEM_write_bio_X509_CRL(to, list.get()); }), 0644);
    return {list_path, std::max(sk_X509_REVOKED_num(X509_CRL_get_REVOKED(list.get())), 0)};
}

} // namespace trunkline::tls
