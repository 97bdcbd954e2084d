#include "cli/doctor/checkup.hh"

#include "base/os/thread.hh"
#include "base/os/unix_socket.hh"
#include "base/text/printable.hh"
#include "base/text/words.hh"
#include "cli/doctor/commands.hh"
#include "cli/doctor/judges.hh"
#include "cli/doctor/setup.hh"
#include "cli/doctor/survey.hh"
#include "cli/output/json.hh"
#include "gateway/config/credentials.hh"
#include "gateway/dpdk_ports.hh"
#include "gateway/startup.hh"
#include "nic/dpdk/port.hh"
#include "tls/trust.hh"
#include "wire/local_socket.hh"

#include <unistd.h>

#include <iomanip>
#include <iostream>

namespace trunkline::checkup {
namespace {

// A config may rightly name isolated cores, which are outside a shell's affinity. So a config that
// fails is tried again with every core allowed.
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

void gather_places(Facts& facts) {
    namespace fs = std::filesystem;
    const gateway::Config& config = facts.config;
    const bool is_usual = config.state_dir.empty();
    const std::string folder = is_usual ? wire::default_runtime_dir() : config.state_dir;
    facts.folders.push_back(survey_folder("state_dir", folder, true));
    const auto is_listened_on = [](const std::string& socket) {
        return probe_socket_file(socket) == SocketFile::live;
    };
    facts.is_running = is_listened_on(fs::path(folder) / wire::local_socket_name) ||
                       (is_usual && is_listened_on(wire::default_socket_path()));
    for (Port& port : facts.ports) {
        probe_sockets(port);
        const nic::dpdk::DeviceName& device = port.device;
        if (device.option("role") == "server" && device.option("socket-abstract") == "no") {
            const fs::path socket =
                fs::absolute(device.option("socket").value_or("/run/memif.sock"));
            facts.folders.push_back(survey_folder(port.key, socket.parent_path(),
                                                  socket.parent_path() == fs::absolute(folder)));
        }
    }
    for (const auto& [key, address] : gateway::listeners_of(config)) {
        facts.listeners.push_back({key, address, probe_listener(address)});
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
        nic::dpdk::validate(gateway::port_settings(facts.config));
        gather_ports(facts);
        gather_places(facts);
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

const char* name_of(Level level) {
    constexpr std::array names{"ok", "warning", "failure"};
    return names[static_cast<std::size_t>(level)];
}

void print_text(const Findings& findings) {
    for (const Finding& finding : findings) {
        std::cout << std::left << std::setw(9) << name_of(finding.level) << std::setw(14)
                  << finding.check << printable(finding.message) << '\n';
        for (const std::string& command : finding.remedy) {
            std::cout << "    " << command << '\n';
        }
    }
}

void print_json(const Findings& findings) {
    cli::Json items = cli::Json::array();
    for (const Finding& finding : findings) {
        items.push_back({{"check", finding.check},
                         {"level", name_of(finding.level)},
                         {"message", finding.message},
                         {"remedy", finding.remedy}});
    }
    std::cout << cli::json_line({{"findings", items}});
}

} // namespace

bool run(const std::optional<std::string>& file, const std::vector<std::string>& defines,
         bool as_json) {
    const Findings findings = examine(file, defines);
    as_json ? print_json(findings) : print_text(findings);
    return std::ranges::count(findings, Level::failure, &Finding::level) == 0;
}

void set_up(const std::optional<std::string>& file, const std::vector<std::string>& defines,
            bool should_apply) {
    Facts facts{.file = file, .process = survey_process(), .machine = survey_machine("/")};
    facts.config = load_on_any_cores(facts, defines).config;
    nic::dpdk::validate(gateway::port_settings(facts.config));
    gather_ports(facts);
    std::string script;
    for (const std::string& line : plan_setup(facts)) {
        script.append(line).append("\n");
    }
    if (!should_apply) {
        std::cout << script;
        return;
    }
    // Bash shows each line as it comes to it, and stops at the first that fails.
    const std::string as_root = facts.process.uid == 0 ? "sudo() { \"$@\"; }\n" : "";
    script = as_root + "set -evo pipefail\n" + script;
    ::execl("/bin/bash", "bash", "-c", script.c_str(), nullptr);
    throw std::system_error(errno, std::generic_category(), "cannot run /bin/bash");
}

} // namespace trunkline::checkup
