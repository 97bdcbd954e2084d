#include "cli/output/output.hh"
#include "cli/verbs/verbs.hh"
#include "tls/authority.hh"

namespace trunkline::cli {

void cert_init(const std::string& dir, int days) {
    const std::string path = tls::create_authority(dir, days);
    print(printable("wrote " + path + " and its key").append("\n"));
}

void cert_issue(const std::string& dir, const tls::CertificateRequest& request) {
    const tls::Files files = tls::issue_certificate(dir, request);
    print(printable("wrote " + files.cert + " and " + files.key).append("\n"));
}

void cert_revoke(const std::string& dir, RevokeArguments arguments) {
    if (!arguments.node.agent.empty()) {
        arguments.files.push_back(dir + "/" + arguments.node.node() + ".pem");
    }
    const auto [path, size] = tls::revoke_certificates(dir, arguments.files, arguments.days);
    print(printable("wrote " + path + ", which lists " + std::to_string(size) +
                    (size == 1 ? " certificate" : " certificates"))
              .append("\n"));
}

} // namespace trunkline::cli
