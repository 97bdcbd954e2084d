#include "cli/output.hh"
#include "cli/text.hh"
#include "cli/verbs.hh"

namespace trunkline::cli {

int cert_init(const std::string& dir, int days) {
    const std::string path = tls::create_authority(dir, days);
    print(printable("wrote " + path + " and its key").append("\n"));
    return exit_success;
}

int cert_issue(const std::string& dir, const tls::CertificateRequest& request) {
    const tls::Files files = tls::issue_certificate(dir, request);
    print(printable("wrote " + files.cert + " and " + files.key).append("\n"));
    return exit_success;
}

} // namespace trunkline::cli
