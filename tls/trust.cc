#include "tls/trust.hh"

#include "tls/certificate.hh"
#include "tls/context.hh"
#include "tls/failure.hh"
#include "tls/pem.hh"

#include <algorithm>
#include <array>
#include <ctime>
#include <unordered_set>
#include <utility>

namespace trunkline::tls {
namespace {

std::int64_t unix_seconds(const ASN1_TIME* time, const std::string& path) {
    std::tm parts{};
    require(ASN1_TIME_to_tm(time, &parts), path + " holds a damaged date");
    return ::timegm(&parts);
}

// A list of the wrong CA would revoke nobody, and nobody would notice.
void require_issuer(X509_CRL& list, const std::vector<Owned<X509>>& authorities,
                    const std::string& path, const std::string& ca_path) {
    if (std::ranges::none_of(authorities,
                             [&](const Owned<X509>& ca) { return has_signed(*ca, list); })) {
        std::array<char, 256> name{};
        X509_NAME_oneline(X509_CRL_get_issuer(&list), name.data(), name.size());
        throw std::runtime_error(path + " holds a list from " + name.data() + " that no CA in " +
                                 ca_path + " has signed: add that CA, or take the list out");
    }
}

// A chain ends at the first CA that is trusted, so it need not show a revoked one above that.
void revoke_descendants(const std::vector<Owned<X509>>& authorities,
                        std::unordered_set<std::string>& revoked) {
    for (std::size_t known = 0; std::exchange(known, revoked.size()) != revoked.size();) {
        for (const Owned<X509>& parent : authorities) {
            for (const Owned<X509>& child : authorities) {
                if (revoked.contains(serial_of(*parent)) &&
                    X509_check_issued(parent.get(), child.get()) == X509_V_OK) {
                    revoked.insert(serial_of(*child));
                }
            }
        }
    }
}

} // namespace

struct Trust::Sets {
    std::unordered_set<std::string> authority_keys;
    std::unordered_set<std::string> revoked_serials;
};

Trust::Trust(const Files& files, const std::string& crl) {
    const auto sets = std::make_shared<Sets>();
    sets_ = sets;
    std::vector<Owned<X509>> authorities = read_certificates(files.ca);
    for (const Owned<X509>& authority : authorities) {
        sets->authority_keys.insert(key_digest_of(*authority));
    }
    if (crl.empty()) {
        return;
    }
    std::ranges::move(read_certificates(files.cert), std::back_inserter(authorities));
    for (const Owned<X509_CRL>& list : read_revocation_lists(crl)) {
        require_issuer(*list, authorities, crl, files.ca);
        const STACK_OF(X509_REVOKED)* entries = X509_CRL_get_REVOKED(list.get());
        for (int i = 0; i < sk_X509_REVOKED_num(entries); ++i) {
            sets->revoked_serials.insert(
                serial_under(*X509_CRL_get_issuer(list.get()),
                             *X509_REVOKED_get0_serialNumber(sk_X509_REVOKED_value(entries, i))));
        }
        if (const ASN1_TIME* due = X509_CRL_get0_nextUpdate(list.get())) {
            list_expiry_ = std::min(list_expiry_.value_or(INT64_MAX), unix_seconds(due, crl));
        }
    }
    revoke_descendants(authorities, sets->revoked_serials);
}

std::string_view Trust::fault_in(const CertChain& cert_chain) const {
    if (!sets_ || cert_chain.empty()) {
        return {};
    }
    bool has_authority = false;
    for (const CertId& cert_id : cert_chain) {
        if (sets_->revoked_serials.contains(cert_id.serial)) {
            return certificate_revoked;
        }
        has_authority |= sets_->authority_keys.contains(cert_id.key);
    }
    return has_authority ? "" : "the peer's certificate is from a CA that is no longer trusted";
}

std::int64_t expiry_of(const std::string& path) {
    std::int64_t first = INT64_MAX;
    for (const Owned<X509>& certificate : read_certificates(path)) {
        first = std::min(first, unix_seconds(X509_get0_notAfter(certificate.get()), path));
    }
    return first;
}

} // namespace trunkline::tls
