#include "tls/authority.hh"

#include "base/os/random.hh"
#include "base/text/words.hh"
#include "tls/issuing.hh"

#include <system_error>

namespace trunkline::tls {
namespace {

namespace fs = std::filesystem;

/// The check also keeps a host from adding entries of its own to the list.
std::string alternative_name(const std::string& host) {
    if (text::is_name(host, ".:") && Owned<ASN1_STRING>(a2i_IPADDRESS(host.c_str()))) {
        return "IP:" + host;
    }
    if (text::is_name(host, ".-_*") && host.size() <= 253) {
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

void require_absent(const Files& files, std::string_view advice) {
    for (const std::string& path : {files.cert, files.key}) {
        if (std::error_code ignored; fs::exists(fs::symlink_status(path, ignored))) {
            throw std::runtime_error(path + " exists already: " + std::string(advice));
        }
    }
}

} // namespace

std::string create_authority(const std::string& dir, int days) {
    const Files files = files_of(dir, "ca");
    require_absent(files, "a CA is never replaced, since its certificates would stop working");
    const Credentials made = start_certificate(std::chrono::system_clock::now(), days);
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
    const Owned<X509_NAME> subject = name_of(identity.tenant, identity.region, identity.agent);
    require(X509_set_subject_name(made.certificate.get(), subject.get()), cannot_make);
    const Credentials authority = load_authority(dir);
    sign(*made.certificate, authority, extensions);
    // Peers may trust only the root above it.
    X509* issuer = authority.certificate.get();
    save(made, files, request.force, X509_self_signed(issuer, 0) == 1 ? nullptr : issuer);
    return files;
}

} // namespace trunkline::tls
