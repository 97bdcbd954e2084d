#include "tls/certificate.hh"

#include <array>

namespace trunkline::tls {
namespace {

std::string subject_field(const X509& certificate, int nid, std::string_view meaning) {
    const X509_NAME* subject = X509_get_subject_name(&certificate);
    const int index = X509_NAME_get_index_by_NID(subject, nid, -1);
    if (index < 0 || X509_NAME_get_index_by_NID(subject, nid, index) >= 0) {
        throw std::runtime_error(std::string("the subject must have exactly one ") +
                                 OBJ_nid2sn(nid) + ", which names the " + std::string(meaning));
    }
    unsigned char* text = nullptr;
    const int size =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    const Owned<unsigned char> owner(text);
    require(size >= 0, "the subject is not text");
    return {text, text + size};
}

bool has_gateway_uri(const X509& certificate) {
    const Owned<GENERAL_NAMES> names(static_cast<GENERAL_NAMES*>(
        X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
    for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
        const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
        if (name->type != GEN_URI) {
            continue;
        }
        const ASN1_STRING* uri = name->d.uniformResourceIdentifier;
        const auto* text = reinterpret_cast<const char*>(ASN1_STRING_get0_data(uri));
        if (std::string_view(text, ASN1_STRING_length(uri)) == gateway_uri) {
            return true;
        }
    }
    return false;
}

} // namespace

Identity identity_in(const X509& certificate) {
    Identity identity{
        .region = subject_field(certificate, NID_organizationalUnitName, "region"),
        .agent = subject_field(certificate, NID_commonName, "agent"),
        .tenant = subject_field(certificate, NID_organizationName, "tenant"),
        .is_gateway = has_gateway_uri(certificate),
    };
    if (const std::string_view error = identity_error(identity); !error.empty()) {
        throw std::runtime_error(std::string(error));
    }
    return identity;
}

CertChain cert_chain_in(const X509_STORE_CTX& check) {
    const STACK_OF(X509)* chain = X509_STORE_CTX_get0_chain(&check);
    CertChain cert_chain;
    for (int i = 0; i < sk_X509_num(chain); ++i) {
        const X509* certificate = sk_X509_value(chain, i);
        cert_chain.push_back({serial_of(*certificate), key_digest_of(*certificate)});
    }
    return cert_chain;
}

std::string serial_of(const X509& certificate) {
    return serial_under(*X509_get_issuer_name(&certificate), *X509_get0_serialNumber(&certificate));
}

// OpenSSL hashes the name's canonical form, so a list may spell it in another string type.
std::string serial_under(const X509_NAME& issuer, const ASN1_INTEGER& serial) {
    return std::to_string(X509_NAME_hash_ex(&issuer, nullptr, nullptr, nullptr))
        .append(":")
        .append(reinterpret_cast<const char*>(ASN1_STRING_get0_data(&serial)),
                ASN1_STRING_length(&serial));
}

std::string key_digest_of(const X509& certificate) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    require(X509_pubkey_digest(&certificate, EVP_sha256(), digest.data(), nullptr),
            "cannot hash a key");
    return {digest.begin(), digest.end()};
}

bool has_signed(const X509& authority, X509_CRL& list) {
    const bool is_its =
        X509_NAME_cmp(X509_get_subject_name(&authority), X509_CRL_get_issuer(&list)) == 0 &&
        X509_CRL_verify(&list, X509_get0_pubkey(&authority)) == 1;
    ERR_clear_error();
    return is_its;
}

} // namespace trunkline::tls
