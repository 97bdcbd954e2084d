#include "cli/doctor/checkup.hh"

#include "base/os/thread.hh"
#include "base/text/words.hh"
#include "cli/doctor/commands.hh"
#include "cli/doctor/judges.hh"
#include "cli/doctor/probes.hh"
#include "cli/doctor/survey.hh"
#include "gateway/config/credentials.hh"
#include "gateway/dpdk_ports.hh"
#include "gateway/startup.hh"
#include "nic/dpdk/memory.hh"
#include "tls/trust.hh"

#include <unistd.h>

#include <iostream>

namespace trunkline::checkup {
namespace {

// A shell is kept off isolated cores, which a config may rightly name.
gateway::LoadedConfig load_on_any_cores(const Facts& facts,
                                        const std::vector<std::string>& defines) {
    try {
        return gateway::load_config(facts.file, defines, environ);
    } catch (const gateway::ConfigError&) {
        pin_this_thread(facts.machine.online);
        return gateway::load_config(facts.file, defines, environ);
    }
}

void add_config_finding(const Facts& facts, Level level, std::string_view message,
                        Findings& findings) {
    const Commands edit = facts.file ? Commands{"sudoedit " + shell_path(*facts.file)} : Commands{};
    for (const std::string_view line : text::split(message, "\n")) {
        findings.push_back({"config", level, std::string(line), edit});
    }
}

void gather_ports(Facts& facts) {
    const std::vector<nic::dpdk::Settings> ports = gateway::port_settings(facts.config);
    for (const nic::dpdk::Settings& settings : ports) {
        facts.ports.push_back(survey_port("/", settings));
    }
    if (!ports.empty()) {
        facts.dpdk_memory_bytes = nic::dpdk::memory_bytes(ports, facts.config.workers);
    }
}

void gather_links(Facts& facts) {
    const gateway::Config& config = facts.config;
    if (config.tls_cert.empty()) {
        return;
    }
    Certificates& certificates = facts.certificates.emplace(Certificates{
        survey_pem(config.tls_ca), survey_pem(config.tls_cert), survey_pem(config.tls_key)});
    try {
        const gateway::Credentials credentials = gateway::load_credentials(config);
        certificates.identity = credentials.identity;
        certificates.expiry = Date(std::chrono::seconds(tls::expiry_of(config.tls_cert)));
        certificates.ca_expiry = Date(std::chrono::seconds(tls::expiry_of(config.tls_ca)));
        certificates.trust_error = credentials.context->own_fault();
        facts.peers = probe_peers(config, *credentials.context);
    } catch (const std::runtime_error& error) {
        certificates.load_error = error.what();
    }
}

Findings examine(const std::optional<std::string>& file, const std::vector<std::string>& defines) {
    Facts facts{.file = file,
                .now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()),
                .process = survey_process(),
                .machine = survey_machine("/"),
                .io_uring_error = probe_io_uring()};
    Findings findings;
    try {
        gateway::LoadedConfig loaded = load_on_any_cores(facts, defines);
        facts.config = std::move(loaded.config);
        for (const std::string& warning : loaded.warnings) {
            add_config_finding(facts, Level::warning, warning, findings);
        }
        gateway::DpdkPorts::check(facts.config);
        gather_ports(facts);
        gather_links(facts);
        // It would stop at the certificates, which have a finding of their own.
        if (!facts.certificates || facts.certificates->load_error.empty()) {
            gateway::check(facts.config);
        }
    } catch (const std::runtime_error& error) {
        add_config_finding(facts, Level::failure, error.what(), findings);
        return findings;
    }
    if (findings.empty()) {
        findings.push_back({"config", Level::ok, "the settings are valid"});
    }
    judge_all(facts, findings);
    return findings;
}

} // namespace

bool run(const std::optional<std::string>& file, const std::vector<std::string>& defines,
         bool as_json) {
    const Findings findings = examine(file, defines);
    std::cout << (as_json ? as_json_line(findings) : as_text(findings));
    return std::ranges::count(findings, Level::failure, &Finding::level) == 0;
}

} // namespace trunkline::checkup
