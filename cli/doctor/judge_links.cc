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

Commands remedy_for_unloadable(const Facts& facts) {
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
    return remedy;
}

void judge_expiry(const Facts& facts, const std::string& path, Date expiry, const Commands& remedy,
                  const Check& check) {
    const Date::duration left = expiry - facts.now;
    const std::string valid =
        path + " is valid for " + std::to_string(left / std::chrono::days(1)) + " more days";
    if (left.count() < 0) {
        // A bundle may still hold a CA that nobody uses.
        const bool matters = !facts.certificates->trust_error.empty();
        check.add(matters ? Level::failure : Level::warning,
                  path + " holds a certificate that has expired", remedy);
    } else if (left < expiry_notice) {
        check.warn(valid, remedy);
    } else {
        check.pass(valid);
    }
}

void judge_peer(const Facts& facts, const Peer& peer, const Check& check) {
    const std::string address = peer.address.to_string();
    if (peer.stage == Peer::Stage::accepted) {
        // One list of peers for all hosts is harmless, and one certificate for two is not.
        if (peer.node == facts.certificates->identity.node()) {
            check.warn(
                address + " is " + peer.node +
                    ", like this gateway, so they would not link. If that is another host, it "
                    "needs a certificate of its own",
                {"trunkline cert issue pki --region=REGION --agent=AGENT --gateway  # where "
                 "the CA is; then copy the files there"});
        } else {
            check.pass(address + " is " + peer.node + ", and would link");
        }
    } else if (peer.stage == Peer::Stage::unreached) {
        // The gateway keeps dialling, and one host of a new mesh has to be the first.
        check.warn("cannot reach " + address + ": " + peer.error,
                   {"sudo systemctl start trunkline  # on that host, whose broker_bind_address and "
                    "firewall must let TCP port " +
                    std::to_string(peer.address.port) + " in"});
    } else if (peer.stage == Peer::Stage::no_handshake) {
        check.fail(address + ": " + peer.error,
                   {"openssl x509 -noout -subject -dates -fingerprint -in " +
                    shell_path(facts.config.tls_ca) +
                    "  # must be the same there, and the port be its broker_port"});
    } else {
        const std::string secret = "discovery_secret_global";
        check.fail(address + " is " + peer.node + ", and refuses: " + peer.error,
                   peer.error.find(secret) != std::string::npos
                       ? set_key(facts.file, secret, "THE_PEERS_SECRET")
                       : Commands{"trunklined --version  # here and there; upgrade the older"});
    }
}

} // namespace

void judge_certificates(const Facts& facts, Findings& findings) {
    const Check check{"certificates", findings};
    if (!facts.certificates) {
        check.pass("none are set, so there are no links");
        return;
    }
    const Certificates& certificates = *facts.certificates;
    if (!certificates.load_error.empty()) {
        check.fail(certificates.load_error, remedy_for_unloadable(facts));
        return;
    }
    judge_expiry(facts, certificates.ca.path, certificates.ca_expiry,
                 {"trunkline cert init new-pki  # then issue all anew"}, check);
    judge_expiry(facts, certificates.cert.path, certificates.expiry, {reissue(facts)}, check);
    const bool has_expired = std::min(certificates.expiry, certificates.ca_expiry) < facts.now;
    if (!certificates.trust_error.empty() && !has_expired) {
        check.fail("a peer with this CA would say: " + certificates.trust_error, {reissue(facts)});
    }
    if (certificates.key.is_public) {
        check.warn(certificates.key.path + " is open to every user",
                   {"sudo chmod o= " + shell_path(certificates.key.path)});
    }
}

void judge_peers(const Facts& facts, Findings& findings) {
    for (const Peer& peer : facts.peers) {
        judge_peer(facts, peer, {"peers", findings});
    }
}

} // namespace trunkline::checkup
