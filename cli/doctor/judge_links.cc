// Certificates and peers.

#include "cli/doctor/commands.hh"
#include "cli/doctor/judges.hh"

namespace trunkline::checkup {
namespace {

constexpr std::chrono::days expiry_notice{30};

std::string reissue(const Facts& facts) {
    const tls::Identity& identity = facts.certificates->identity;
    const auto flag = [](const char* name, const std::string& value, const char* unknown) {
        return " --" + std::string(name) + '=' + shell_word(value.empty() ? unknown : value);
    };
    const bool is_known = !identity.region.empty();
    return "trunkline cert issue pki" +
           flag("region", is_known ? identity.region : facts.config.regionname, "REGION") +
           flag("agent", is_known ? identity.agent : facts.config.agentname, "AGENT") +
           flag("tenant", identity.tenant, "default") +
           " --gateway --force  # where the CA is; then copy the files here";
}

Finding unloadable(const Facts& facts) {
    const Certificates& certificates = *facts.certificates;
    Commands remedy;
    for (const PemFile& file : {certificates.ca, certificates.cert, certificates.key}) {
        if (file.is_forbidden) {
            remedy.push_back("sudo chown " + std::to_string(facts.process.uid) + ' ' +
                             shell_path(file.path));
        }
    }
    if (remedy.empty()) {
        const std::string& list = facts.config.tls_crl;
        const bool is_list =
            !list.empty() && certificates.load_error.find(list) != std::string::npos;
        remedy = {is_list ? "trunkline cert revoke pki  # where the CA is; then copy crl.pem here"
                          : reissue(facts)};
    }
    return {"certificates", Level::failure, certificates.load_error, remedy};
}

Finding expiry_of_file(const Facts& facts, const std::string& path, Date expiry, Commands remedy) {
    const Date::duration left = expiry - facts.now;
    if (left.count() < 0) {
        // A bundle may still hold a CA that nobody uses.
        const bool matters = !facts.certificates->trust_error.empty();
        return {"certificates", matters ? Level::failure : Level::warning,
                path + " holds a certificate that has expired", std::move(remedy)};
    }
    const std::string message =
        path + " is valid for " + std::to_string(left / std::chrono::days(1)) + " more days";
    return left < expiry_notice
               ? Finding{"certificates", Level::warning, message, std::move(remedy)}
               : Finding{"certificates", Level::ok, message};
}

Finding finding_for(const Facts& facts, const Peer& peer) {
    const std::string address = peer.address.to_string();
    const std::string port = std::to_string(peer.address.port);
    switch (peer.stage) {
    case Peer::Stage::accepted:
        // One list of peers for all hosts is harmless, and one certificate for two is not.
        if (peer.node == facts.certificates->identity.node()) {
            return {"peers",
                    Level::warning,
                    address + " is " + peer.node +
                        ", like this gateway, so they would not link. If that is another host, it "
                        "needs a certificate of its own",
                    {"trunkline cert issue pki --region=REGION --agent=AGENT --gateway  # where "
                     "the CA is; then copy the files there"}};
        }
        return {"peers", Level::ok, address + " is " + peer.node + ", and would link"};
    case Peer::Stage::unreached:
        // The gateway keeps dialling, and one host of a new mesh has to be the first.
        return {"peers",
                Level::warning,
                "cannot reach " + address + ": " + peer.error,
                {"sudo systemctl start trunkline  # on that host, whose broker_bind_address and "
                 "firewall must let TCP port " +
                 port + " in"}};
    case Peer::Stage::no_handshake:
        return {"peers",
                Level::failure,
                address + ": " + peer.error,
                {"openssl x509 -noout -subject -dates -fingerprint -in " +
                 shell_path(facts.config.tls_ca) +
                 "  # must be the same there, and the port be its broker_port"}};
    case Peer::Stage::refused:
        break;
    }
    const std::string secret = "discovery_secret_global";
    return {"peers", Level::failure, address + " is " + peer.node + ", and refuses: " + peer.error,
            peer.error.find(secret) != std::string::npos
                ? set_key(facts.file, secret, "THE_PEERS_SECRET")
                : Commands{"trunklined --version  # here and there; upgrade the older"}};
}

} // namespace

void judge_certificates(const Facts& facts, Findings& findings) {
    if (!facts.certificates) {
        findings.push_back({"certificates", Level::ok, "none are set, so there are no links"});
        return;
    }
    const Certificates& certificates = *facts.certificates;
    if (!certificates.load_error.empty()) {
        findings.push_back(unloadable(facts));
        return;
    }
    findings.push_back(expiry_of_file(facts, certificates.ca.path, certificates.ca_expiry,
                                      {"trunkline cert init new-pki  # then issue all anew"}));
    findings.push_back(
        expiry_of_file(facts, certificates.cert.path, certificates.expiry, {reissue(facts)}));
    const bool has_expired = std::min(certificates.expiry, certificates.ca_expiry) < facts.now;
    if (!certificates.trust_error.empty() && !has_expired) {
        findings.push_back({"certificates",
                            Level::failure,
                            "a peer with this CA would say: " + certificates.trust_error,
                            {reissue(facts)}});
    }
    if (certificates.key.is_public) {
        findings.push_back({"certificates",
                            Level::warning,
                            certificates.key.path + " is open to every user",
                            {"sudo chmod o= " + shell_path(certificates.key.path)}});
    }
}

void judge_peers(const Facts& facts, Findings& findings) {
    for (const Peer& peer : facts.peers) {
        findings.push_back(finding_for(facts, peer));
    }
}

} // namespace trunkline::checkup
